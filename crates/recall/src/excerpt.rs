//! The part of a long text that bears on a question.

use std::collections::HashSet;

use crab_store::text;

use super::candidates::Keywords;
use super::words;

/// The run of sentences within `budget` that holds most of the question.
pub fn best_passage(whole: &str, keywords: &Keywords<'_>, budget: usize) -> String {
    if text::tokens(whole) <= budget {
        return whole.into();
    }
    let pieces = text::pieces(whole, (budget / 3).max(1));
    let terms = &keywords.question.terms;
    let found = |piece: &&str| {
        let stems: HashSet<String> =
            words::split(piece).iter().flat_map(|word| word.terms(keywords.question.language)).collect();
        terms.iter().map(|term| term.stems.iter().any(|stem| stems.contains(stem))).collect()
    };
    let found: Vec<Vec<bool>> = pieces.iter().map(found).collect();
    let windows = (0..pieces.len()).map(|start| {
        let mut spent = 0;
        let fits = pieces[start..].iter().take_while(|piece| {
            spent += text::tokens(piece);
            spent <= budget
        });
        let end = start + fits.count().max(1);
        let held = (0..terms.len()).filter(|&term| found[start..end].iter().any(|piece| piece[term]));
        // Of equal windows, the one that starts on a match also holds what follows from it.
        (held.map(|term| keywords.worth[term] * if found[start][term] { 1.01 } else { 1.0 }).sum::<f32>(), start, end)
    });
    let (_, start, end) = windows.rev().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let cut = |is_cut: bool| if is_cut { "…" } else { "" };
    [cut(start > 0), pieces[start..end].concat().trim(), cut(end < pieces.len())].concat()
}
