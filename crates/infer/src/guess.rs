//! Guesses how an answer goes on, from how the same words went on earlier. Reading a few tokens takes little
//! longer than reading one, and each right guess saves a pass over the weights. A wrong one changes nothing.

use std::cmp::Reverse;

use llguidance::Matcher;

const MOST: usize = 24;
/// How often a guess is taken to be right, by the number of tokens before it that match.
const CHANCES: [f32; 6] = [0.3, 0.5, 0.7, 0.8, 0.85, 0.9];
/// Places that are tried before the grammar is taken to rule them all out.
const PLACES: usize = 8;

/// Goes on for as long as the chance that all its guesses are right exceeds `cost`.
pub fn ahead(known: &[u32], grammar: Option<&Matcher>, cost: f32, room: usize) -> Vec<u32> {
    let (mut tokens, mut grammar, mut chance) = (known.to_vec(), grammar.cloned(), 1.0);
    let end = known.len() + room.min(MOST);
    while tokens.len() < end {
        let mut next = grammar.as_mut().map(Matcher::compute_ff_tokens).unwrap_or_default();
        if next.is_empty() {
            let mut fits = |token| grammar.as_mut().is_none_or(|it| it.validate_tokens(&[token]).is_ok_and(|n| n == 1));
            let Some((token, matched)) = sequels(&tokens).find(|&(token, _)| fits(token)) else { break };
            chance *= CHANCES[matched.min(CHANCES.len()) - 1];
            next.push(token);
        }
        // Nothing is chosen after an answer's last token, so that one need not be read.
        if chance <= cost || grammar.as_mut().is_some_and(|it| it.consume_tokens(&next).is_err() || it.is_stopped()) {
            break;
        }
        tokens.extend(next);
    }
    tokens.truncate(end);
    tokens.split_off(known.len())
}

/// What followed the end of `tokens` earlier, with the length of the match: the longest first, then the latest.
fn sequels(tokens: &[u32]) -> impl Iterator<Item = (u32, usize)> {
    let matched = |at: usize| {
        tokens[..at].iter().rev().zip(tokens.iter().rev()).take(CHANCES.len()).take_while(|(a, b)| a == b).count()
    };
    let mut places: Vec<_> = (1..tokens.len()).map(|at| (matched(at), at)).filter(|&(length, _)| length > 0).collect();
    places.sort_unstable_by_key(|&place| Reverse(place));
    places.into_iter().take(PLACES).map(|(length, at)| (tokens[at], length))
}

#[test]
fn a_longer_match_is_preferred_and_followed_further() {
    let earlier = [1, 2, 3, 4, 5, 6, 7, 8, 9, 3, 50, 51, 52, 53];
    let guess = |end: &[u32], room| ahead(&[&earlier, end].concat(), None, 0.2, room);
    assert_eq!(guess(&[1, 2, 3], 4), [4, 5, 6, 7]);
    assert_eq!(guess(&[3], 4), [50]);
    assert!(guess(&[99], 4).is_empty());
}
