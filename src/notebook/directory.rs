//! The pages in `people/` and the cards in the address book, joined where both are surely one person's.

use std::collections::HashMap;
use std::sync::Arc;

use crab_calendar::Card;
use crab_recall::{folded_words as words, subjects};
use crab_store::memory::Note;
use jiff::civil::Date;

use super::Memory;
use super::people::{names, pages};

/// Someone with a page, a card or both.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub page: Option<&'a Note>,
    pub card: Option<&'a Card>,
}

pub struct Directory {
    pages: Vec<Note>,
    cards: Arc<[Card]>,
    /// For each page, the place of its card.
    joined: Vec<Option<usize>>,
}

fn emails(page: &Note) -> Vec<String> {
    [page.list("email"), page.list("emails")].concat().iter().map(|it| it.trim().to_lowercase()).collect()
}

/// Its last digits, so that a country's code makes no difference.
fn number(phone: &str) -> Option<String> {
    Some(phone.chars().rev().filter(char::is_ascii_digit).take(9).collect::<String>()).filter(|it| it.len() >= 7)
}

/// By an address or a number, or else by a whole name. A first name is enough only if nobody else has it.
fn card_of(page: &Note, cards: &[Card], names_of_cards: &[Vec<String>]) -> Option<usize> {
    let only =
        |fits: &dyn Fn(usize) -> bool| <[_; 1]>::try_from(Vec::from_iter((0..cards.len()).filter(|at| fits(*at)))).ok();
    let (emails, numbers) = (emails(page), Vec::from_iter(page.list("phone").into_iter().filter_map(number)));
    let has_detail = |at: usize| {
        cards[at].emails.iter().any(|it| emails.contains(it))
            || !numbers.is_empty()
                && cards[at].phones.iter().filter_map(|it| number(it)).any(|it| numbers.contains(&it))
    };
    let fullest = names(page).iter().map(|name| words(name)).max_by_key(Vec::len)?;
    let is_named = |at: usize| {
        if fullest.len() == 1 { names_of_cards[at].starts_with(&fullest) } else { names_of_cards[at] == fullest }
    };
    let is_same = |[at]: &[usize; 1]| {
        let day = |born: Date| (born.month(), born.day());
        let is_born_apart = page.birthday().zip(cards[*at].birthday).is_some_and(|(one, other)| day(one) != day(other));
        names_of_cards[*at] == fullest && !is_born_apart && (emails.is_empty() || cards[*at].emails.is_empty())
    };
    only(&has_detail).or_else(|| only(&is_named).filter(is_same)).map(|[at]| at)
}

impl Directory {
    /// As of the contacts' last refresh.
    pub fn read(memory: &Memory) -> Self {
        let (pages, cards) = (pages(memory), memory.diary.contacts.cards());
        let names: Vec<Vec<String>> = cards.iter().map(|card| words(&card.name)).collect();
        let joined: Vec<Option<usize>> = pages.iter().map(|page| card_of(page, &cards, &names)).collect();
        let mut claims = HashMap::<_, usize>::new();
        joined.iter().for_each(|card| *claims.entry(*card).or_default() += 1);
        Self { joined: joined.into_iter().map(|card| card.filter(|_| claims[&card] == 1)).collect(), pages, cards }
    }

    pub fn everyone(&self) -> impl Iterator<Item = Known<'_>> {
        let pages = self.pages.iter().zip(&self.joined);
        let pages = pages.map(|(page, card)| Known { page: Some(page), card: card.map(|at| &self.cards[at]) });
        let alone = self.cards.iter().enumerate().filter(|(at, _)| !self.joined.contains(&Some(*at)));
        pages.chain(alone.map(|(_, card)| Known { page: None, card: Some(card) }))
    }

    /// Those whom the words mean, by a name or by what they are to the owner, such as "my landlord".
    pub fn called(&self, said: &str) -> Vec<Known<'_>> {
        let wanted: Vec<String> = subjects(said).into_iter().flat_map(|(word, _)| words(&word)).collect();
        let wanted = if wanted.is_empty() { words(said) } else { wanted };
        let having = |texts: &dyn Fn(&Known<'_>) -> Vec<String>| {
            let has_all = |own: Vec<String>| !wanted.is_empty() && wanted.iter().all(|word| own.contains(word));
            self.everyone().filter(|it| has_all(words(&texts(it).join(" ")))).collect::<Vec<_>>()
        };
        let relation = |it: &Known<'_>| it.page.and_then(|page| page.text("relation")).map(String::from);
        let named = having(&|it| it.names().into_iter().chain(relation(it)).collect());
        let described =
            |it: &Known<'_>| it.card.iter().flat_map(|it| [&it.name, &it.work, &it.note]).cloned().collect();
        if named.is_empty() { having(&described) } else { named }
    }
}

impl Known<'_> {
    pub fn name(&self) -> String {
        self.page.map(Note::name).or(self.card.map(|card| card.name.clone())).unwrap_or_default()
    }

    pub fn names(&self) -> Vec<String> {
        let of_card = self.card.into_iter().flat_map(|card| [&card.name].into_iter().chain(&card.nicknames)).cloned();
        self.page.into_iter().flat_map(names).chain(of_card).collect()
    }

    pub fn emails(&self) -> Vec<String> {
        let mut all =
            [self.page.map(emails), self.card.map(|card| card.emails.clone())].map(Option::unwrap_or_default).concat();
        all.dedup();
        all
    }

    pub fn birthday(&self) -> Option<Date> {
        self.page.and_then(Note::birthday).or(self.card.and_then(|card| card.birthday))
    }
}
