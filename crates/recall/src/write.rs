//! Putting changed files into the index.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::dates::{self, Lean};
use crab_store::memory::Status;
use rusqlite::{Transaction, TransactionBehavior, params};

use super::item::{Handle, Item};
use super::language::{LANGUAGES, Language};
use super::posting::{Field, Posting};
use super::tail::{Gain, Tail};
use super::words::{self, Word};
use super::{Card, Number, Store, cards, flag, meaning, people, store, traits};

/// A term's occurrences are stored in a row for each so many items, which bounds what an append rewrites.
const BLOCK: Number = 8192;

/// A word's terms, and where it stands.
type Occurrences = (Vec<String>, Vec<Posting>);

/// One transaction.
pub struct Writer<'a> {
    store: &'a Store,
    clock: &'a Clock,
    transaction: Transaction<'a>,
    version: i64,
    last: Number,
    /// The occurrences not yet stored, by language and word, so that each word is stemmed once.
    pending: [HashMap<String, Occurrences>; LANGUAGES.len()],
}

impl<'a> Writer<'a> {
    pub fn begin(store: &'a Store, clock: &'a Clock) -> Result<Self> {
        let transaction = Transaction::new_unchecked(&store.db, TransactionBehavior::Immediate)?;
        let version =
            transaction.query_row("UPDATE meta SET version = version + 1 RETURNING version", [], |row| row.get(0))?;
        let last = transaction.query_row("SELECT ifnull(max(number), 0) FROM cards", [], |row| row.get(0))?;
        Ok(Self { store, clock, transaction, version, last, pending: Default::default() })
    }

    pub fn commit(mut self) -> Result<()> {
        self.flush()?;
        Ok(self.transaction.commit()?)
    }

    fn run(&self, sql: &str, values: impl rusqlite::Params) -> Result<()> {
        self.store.db.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    /// How far an open log has been read.
    pub fn tail(&self, path: &Path) -> Result<Option<Tail>> {
        let select = "SELECT tail FROM files WHERE path = ? AND tail IS NOT NULL";
        let stored: Vec<String> = self.store.rows(select, [path.as_os_str().as_bytes()], |row| row.get(0))?;
        Ok(stored.first().map(|tail| serde_json::from_str(tail)).transpose()?)
    }

    /// Lets a log that was shelved keep its items, unless the index has it in its new place already.
    pub fn follow_move(&self, from: &Path, to: &Path) -> Result<()> {
        let [old, new] = [from, to].map(|path| path.as_os_str().as_bytes());
        self.run("UPDATE OR IGNORE files SET path = ? WHERE path = ?", [new, old])?;
        self.run(
            "UPDATE hits SET hit = json_set(hit, '$.path', ?1) WHERE hit ->> 'path' = ?2
             AND number IN (SELECT number FROM cards JOIN files ON file = id WHERE path = ?3)",
            params![to.to_string_lossy(), from.to_string_lossy(), new],
        )
    }

    /// Makes the gained items all that the index holds of a file past `after`. Those at the start that are unchanged
    /// stay, so a log that grew costs only its new messages. No stamp means that the file is gone.
    pub fn replace(&mut self, path: &Path, stamp: Option<i64>, Gain { after, items, reached }: Gain) -> Result<()> {
        let settled = after.map_or(0, |after| after.card);
        let upsert =
            "INSERT INTO files (path, stamp) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET stamp = ?2 RETURNING id";
        let file: u32 = self.store.rows(upsert, params![path.as_os_str().as_bytes(), stamp], |row| row.get(0))?[0];
        let select = "SELECT number, digest FROM cards WHERE file = ? AND number > ? AND flags != 0 ORDER BY number";
        let held: Vec<(Number, i64)> =
            self.store.rows(select, [file, settled], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let digests: Vec<i64> = items.iter().map(Item::digest).collect();
        let kept = held.iter().zip(&digests).take_while(|((_, old), new)| old == *new).count();
        for (number, _) in &held[kept..] {
            self.run("UPDATE cards SET flags = 0, version = ? WHERE number = ?", params![self.version, number])?;
            self.run("DELETE FROM hits WHERE number = ?", [number])?;
            self.run("DELETE FROM tasks WHERE number = ?", [number])?;
        }
        let mut previous = held[..kept].last().map_or(settled, |(number, _)| *number);
        for (item, digest) in items.iter().zip(digests).skip(kept) {
            if (self.last + 1).is_multiple_of(BLOCK) {
                self.flush()?;
            }
            self.last += 1;
            self.add(item, digest, file, previous)?;
            previous = self.last;
        }
        let tail = reached.map(|reached| Tail { card: previous, ..reached });
        let tail = tail.or(after).map(|tail| serde_json::to_string(&tail)).transpose()?;
        self.run("UPDATE files SET tail = ?1 WHERE id = ?2 AND tail IS NOT ?1", params![tail, file])
    }

    fn add(&mut self, item: &Item, digest: i64, file: u32, previous: Number) -> Result<()> {
        let number = self.last;
        let [body, labels, cues] = [&item.hit.text, &item.labels, &item.cues].map(|text| words::split(text));
        let language = words::language_of(&body);
        let date = self.clock.local(item.hit.time).date();
        // The assistant's dates are mostly plans and examples, and its replies are most of the text.
        let mut mentions = if item.by_assistant { Vec::new() } else { dates::find(&item.hit.text, date, Lean::Past) };
        mentions.retain(|mention| !item.is_undated || !mention.relative || mention.yearless);
        let told = item.due.map(|due| (due, due)).or(mentions.first().map(|mention| (mention.first, mention.last)));
        let flags = [
            (true, flag::LIVE),
            (item.by_assistant, flag::BY_ASSISTANT),
            (item.hit.outside, flag::OUTSIDE),
            (item.status == Status::Proposed, flag::PROPOSED),
            (item.status == Status::Superseded, flag::SUPERSEDED),
            (item.status == Status::Done, flag::DONE),
            (item.standing, flag::STANDING),
            (item.is_document, flag::DOCUMENT),
            (item.is_undated, flag::UNDATED),
            (told.is_some(), flag::TELLS_TIME),
            (traits::counts(&body), flag::COUNTS),
        ];
        let flags = flags.iter().filter(|(is, _)| *is).fold(0, |flags, (_, flag)| flags | flag);
        for link in people::links(item, &body, language) {
            self.run("INSERT INTO links VALUES (?, ?, ?, ?)", params![link.word, number, link.called, link.name])?;
        }
        let mentioned = item.hit.outside.then(|| (Handle::Id, item.hit.plain_key()));
        for (kind, text) in item.handles.iter().chain(&mentioned) {
            self.run("INSERT OR IGNORE INTO handles VALUES (?, ?)", params![store::handle(*kind, text), number])?;
        }
        if !item.tasks.is_empty() {
            self.run("INSERT INTO tasks VALUES (?, ?)", params![number, serde_json::to_string(&item.tasks)?])?;
        }
        let length = self.post(body, language, 0, |word| if word.asked { Field::Asked } else { Field::Told });
        let end = self.post(labels, language, length, |_| Field::Label);
        self.post(cues, language, end, |_| Field::Cue);
        let (first, last) = told.unwrap_or((date, date));
        let [day, first, last] = [date, first, last].map(cards::day);
        let (kind, until) = (item.kind.map(|kind| kind as u8), item.until.map(cards::day));
        let (version, length, speaker) = (self.version, length as u32, &item.speaker);
        let key = meaning::key_of(&item.hit, speaker.as_deref(), &Card { flags, length, ..Card::default() });
        self.run(
            "INSERT INTO cards VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                number, version, digest, flags, kind, file, previous, length, speaker, day, first, last, until, key
            ],
        )?;
        self.run("INSERT INTO hits VALUES (?, ?)", params![number, serde_json::to_string(&item.hit)?])
    }

    /// Notes where each word stands, counting on from `position`, and returns the next one.
    fn post(&mut self, words: Vec<Word>, language: Language, mut position: usize, field: fn(&Word) -> Field) -> usize {
        for word in words {
            let posting = Posting::new(self.last, field(&word), position);
            position += usize::from(!word.is_function(language));
            match self.pending[language].get_mut(&word.lower) {
                Some((_, postings)) => postings.push(posting),
                None => drop(self.pending[language].insert(word.lower.clone(), (word.terms(language), vec![posting]))),
            }
        }
        position
    }

    fn flush(&mut self) -> Result<()> {
        let mut by_term = std::collections::BTreeMap::<String, Vec<Posting>>::new();
        for (terms, postings) in std::mem::take(&mut self.pending).into_iter().flat_map(HashMap::into_values) {
            terms.into_iter().for_each(|term| by_term.entry(term).or_default().extend(&postings));
        }
        for (term, mut postings) in by_term {
            let mut places = Vec::new();
            postings.sort();
            postings.into_iter().for_each(|posting| posting.encode(&mut places));
            self.run(
                "INSERT INTO postings VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET places = CAST(places || ?3 AS BLOB)",
                params![term, self.last / BLOCK, places],
            )?;
        }
        Ok(())
    }
}
