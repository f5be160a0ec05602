//! Finding mails. The server searches, from the newest back, and only those that are shown are fetched.

use std::collections::HashSet;

use anyhow::Result;
use jiff::civil::Date;

use super::head::{Head, heads};
use super::link::{Folder, Link, Term, Use};

/// The newest mails of a folder that are searched first. Each further search goes this many times as far back.
const FIRST_WINDOW: u32 = 128;
const GROWTH: u32 = 4;
const MOST_WORDS: usize = 12;
const MOST_IN_THREAD: usize = 12;

#[derive(Clone, Default)]
pub struct Search {
    /// Each is somewhere in the mail.
    pub words: String,
    /// Names or addresses, one of which wrote it or was written to by the owner.
    pub people: Vec<String>,
    pub since: Option<Date>,
    /// The last day.
    pub until: Option<Date>,
    pub is_unread: bool,
}

pub(super) fn key(key: impl Into<String>) -> Term {
    Term::Key(key.into())
}

pub(super) fn since(day: Date) -> Term {
    key(format!("SINCE {}", day.strftime("%d-%b-%Y")))
}

fn each_word(field: &str, words: &str) -> Vec<Term> {
    let words = words.split(|it: char| it.is_whitespace() || it.is_control()).filter(|word| !word.is_empty());
    words.take(MOST_WORDS).flat_map(|word| [key(field), Term::Text(word.chars().take(100).collect())]).collect()
}

fn any_of(choices: Vec<Vec<Term>>) -> Vec<Term> {
    let either = vec![key("OR"); choices.len().saturating_sub(1)];
    either
        .into_iter()
        .chain(choices.into_iter().flat_map(|all| [vec![key("(")], all, vec![key(")")]].concat()))
        .collect()
}

impl Search {
    fn terms(&self, folder: &Folder, own_address: &str) -> Vec<Term> {
        let people = self.people.iter().filter(|name| name.contains(char::is_alphanumeric));
        let people = people.flat_map(|name| match folder.usage {
            Use::Inbox => vec![each_word("FROM", name)],
            Use::Sent => vec![each_word("TO", name)],
            _ => vec![each_word("FROM", name), [each_word("FROM", own_address), each_word("TO", name)].concat()],
        });
        let before =
            self.until.and_then(|day| day.tomorrow().ok()).map(|day| key(day.strftime("BEFORE %d-%b-%Y").to_string()));
        let limits = [self.since.map(since), before, self.is_unread.then(|| key("UNSEEN"))].into_iter().flatten();
        limits.chain(any_of(people.collect())).chain(each_word("TEXT", &self.words)).collect()
    }
}

/// Newest first.
pub struct Found {
    pub mails: Vec<Head>,
    pub has_more: bool,
    /// The mailbox has so many folders that not all were searched.
    pub is_partial: bool,
}

/// The UIDs of a folder's latest matches, `most` at most.
async fn latest(link: &mut Link, folder: &Folder, terms: &[Term], most: usize) -> Result<Vec<u32>> {
    let (mut last, mut window, mut found) = (link.examine(folder).await?, FIRST_WINDOW, Vec::new());
    while last > 0 && found.len() < most {
        let first = last.saturating_sub(window) + 1;
        let within = [&[key(format!("{first}:{last} UNDELETED UNDRAFT"))], terms].concat();
        found.extend(link.search(&within).await?.into_iter().rev());
        (last, window) = (first - 1, window.saturating_mul(GROWTH));
    }
    found.truncate(most);
    Ok(found)
}

async fn newest(link: &mut Link, terms: impl Fn(&Folder) -> Vec<Term>, most: usize) -> Result<Found> {
    let ((folders, is_partial), mut dated) = (link.searched(), Vec::new());
    for (at, folder) in folders.iter().enumerate() {
        let uids = latest(link, folder, &terms(folder), most + 1).await?;
        let fetched = link.fetch(&uids, "INTERNALDATE").await?;
        dated.extend(fetched.iter().filter_map(|mail| Some((mail.internal_date()?.timestamp(), mail.uid?, at))));
    }
    dated.sort_by_key(|found| std::cmp::Reverse(*found));
    let (has_more, mut mails) = (dated.len() > most, Vec::new());
    for (at, folder) in folders.iter().enumerate() {
        let uids: Vec<u32> = dated.iter().take(most).filter(|found| found.2 == at).map(|found| found.1).collect();
        if !uids.is_empty() {
            mails.extend(heads(link, folder, &uids, "").await?);
        }
    }
    // Of two in one second, the answer is the later.
    mails.reverse();
    mails.sort_by_key(|mail| std::cmp::Reverse((mail.time, mail.references.len())));
    let mut seen = HashSet::new();
    mails.retain(|mail| mail.references.last().is_none_or(|id| seen.insert(id.clone())));
    Ok(Found { mails, has_more, is_partial })
}

pub async fn search(link: &mut Link, wanted: &Search, most: usize) -> Result<Found> {
    let own_address = link.own_address.clone();
    newest(link, |folder| wanted.terms(folder, &own_address), most).await
}

/// The latest mails of the thread that `mail` is in, with the owner's own.
pub async fn thread(link: &mut Link, mail: &Head) -> Result<Found> {
    let named = |field: &str, id: &String| vec![key(format!("HEADER {field}")), Term::Text(format!("<{id}>"))];
    let ends = [mail.references.first(), mail.references.last()].into_iter().flatten();
    let later = ends.flat_map(|id| [named("References", id), named("In-Reply-To", id)]);
    let terms = any_of(mail.references.iter().map(|id| named("Message-ID", id)).chain(later).collect());
    let mut found = match terms.is_empty() {
        true => Found { mails: Vec::new(), has_more: false, is_partial: false },
        false => newest(link, |_| terms.clone(), MOST_IN_THREAD).await?,
    };
    if found.mails.iter().all(|other| other.references.last() != mail.references.last()) {
        found.mails.push(mail.clone());
    }
    Ok(found)
}
