//! The index on disk: an SQLite file that holds the items and, for each term, where it occurs.
//!
//! FTS5 ranks an item by its own words only, and too slowly for common ones. These lists are read
//! as a few blobs each, and leave the scoring to `candidates`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use crab_store::memory::Kind;
use crab_store::vault::Task;
use rusqlite::{Connection, Params, Row, params};

use super::cards::{Card, Cards, Number, flag};
use super::item::{Handle, Hit, digest};
use super::posting::Posting;

/// Raise it with any change to the tables, or to what is put in them.
const FORMAT: u32 = 11;
/// The cards are packed anew once this many have had to be read from their rows.
const MOST_UNPACKED: usize = 1000;
/// Long enough for another process to rebuild a large index.
const WAIT_FOR_WRITER: Duration = Duration::from_secs(300);

const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS meta (identity TEXT, version INTEGER);
    CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, path BLOB UNIQUE, stamp INTEGER, tail TEXT);
    CREATE TABLE IF NOT EXISTS cards (number INTEGER PRIMARY KEY, version, digest, flags, kind, file, previous,
                                      length, speaker, day, told_first, told_last, until, passage);
    CREATE INDEX IF NOT EXISTS cards_by_version ON cards (version);
    CREATE INDEX IF NOT EXISTS cards_by_file ON cards (file);
    CREATE INDEX IF NOT EXISTS cards_standing ON cards (number) WHERE flags & 64;
    CREATE INDEX IF NOT EXISTS cards_of_people ON cards (file) WHERE kind = 5;
    CREATE TABLE IF NOT EXISTS packed (only INTEGER PRIMARY KEY, version INTEGER, speakers TEXT, cards BLOB);
    CREATE TABLE IF NOT EXISTS folders (path BLOB PRIMARY KEY, stamp INTEGER);
    CREATE TABLE IF NOT EXISTS hits (number INTEGER PRIMARY KEY, hit TEXT);
    CREATE TABLE IF NOT EXISTS tasks (number INTEGER PRIMARY KEY, tasks TEXT);
    CREATE TABLE IF NOT EXISTS handles (handle INTEGER, number INTEGER, PRIMARY KEY (handle, number)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS links (word TEXT, number INTEGER, called TEXT, name TEXT);
    CREATE INDEX IF NOT EXISTS links_by_word ON links (word);
    CREATE TABLE IF NOT EXISTS postings (term TEXT, block INTEGER, places BLOB, UNIQUE (term, block));";

pub fn handle(kind: Handle, text: &str) -> i64 {
    digest(text) ^ kind as i64
}

pub fn path_in(row: &Row<'_>, column: usize) -> rusqlite::Result<PathBuf> {
    Ok(OsStr::from_bytes(row.get_ref(column)?.as_blob()?).into())
}

pub struct Store {
    pub db: Connection,
    pub cards: Cards,
    /// The last write that `cards` reflects.
    version: i64,
    unpacked: usize,
    file: PathBuf,
    inode: u64,
}

impl Store {
    /// Opens the index in `folder`, or starts it again if it was made by another release or for
    /// another `subject`.
    pub fn open(folder: &Path, subject: &str) -> Result<Self> {
        crab_store::workspace::files::make_folder(folder)?;
        // Two processes that switch a new file to WAL at once do not wait for each other.
        let opening = std::fs::File::open(folder)?;
        opening.lock()?;
        let file = folder.join("index.sqlite");
        let db = Connection::open(&file)?;
        db.busy_timeout(WAIT_FOR_WRITER)?;
        db.set_prepared_statement_cache_capacity(32);
        let identity = format!("{FORMAT} {} {subject}", env!("CARGO_PKG_VERSION"));
        if db.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get::<_, i64>(0))? == 0 {
            db.execute_batch(&format!("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; BEGIN; {TABLES}"))?;
            db.execute("INSERT INTO meta VALUES (?, 0)", [&identity])?;
            db.execute_batch("COMMIT")?;
        }
        db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4000000")?;
        let found: String = db.query_row("SELECT identity FROM meta", [], |row| row.get(0))?;
        anyhow::ensure!(found == identity, "it was made by another release, or for another vault or time zone");
        Ok(Self { db, cards: Cards::default(), version: 0, unpacked: 0, inode: file.metadata()?.ino(), file })
    }

    /// Removes an index. The folder is first moved away whole, so that no process pairs the files of two.
    pub fn remove(folder: &Path) -> std::io::Result<()> {
        let doomed = folder.with_extension("old");
        let ignoring_absence = |result: std::io::Result<()>| match result {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            other => other,
        };
        ignoring_absence(std::fs::remove_dir_all(&doomed))?;
        ignoring_absence(std::fs::rename(folder, &doomed))?;
        ignoring_absence(std::fs::remove_dir_all(&doomed))
    }

    /// A large cache speeds up a write of many files. Kept afterwards, it would be a third of a gateway's memory.
    pub fn size_cache(&self, files_to_write: usize) -> Result<()> {
        Ok(self.db.pragma_update(None, "cache_size", if files_to_write > 20 { -16_000 } else { -2000 })?)
    }

    /// False once the file was deleted or replaced.
    pub fn is_in_place(&self) -> bool {
        self.file.metadata().is_ok_and(|found| found.ino() == self.inode)
    }

    /// Runs `work` on one state of the index, whatever other processes write meanwhile.
    pub fn read<T>(&mut self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.db.execute_batch("BEGIN")?;
        let result = self.load_cards().and_then(|()| work(self));
        self.db.execute_batch("ROLLBACK")?;
        if result.is_ok() && self.unpacked > MOST_UNPACKED.max(self.cards.all.len() / 50) {
            let speakers = serde_json::to_string(&self.cards.speakers)?;
            self.db.execute(
                "REPLACE INTO packed VALUES (1, ?, ?, ?)",
                params![self.version, speakers, self.cards.pack()],
            )?;
            self.unpacked = 0;
        }
        result
    }

    /// The paths of the notes that stand in every prompt. It needs no cards.
    pub fn standing(&self) -> Result<Vec<PathBuf>> {
        const _: () = assert!(flag::STANDING == 64, "the index `cards_standing` holds this number");
        let select = "SELECT path FROM cards JOIN files ON file = id WHERE flags & 64 AND NOT flags & ?";
        self.rows(select, [flag::OUTSIDE], |row| path_in(row, 0))
    }

    pub fn tasks(&self) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        for of_note in self.rows("SELECT tasks FROM tasks", [], |row| row.get::<_, String>(0))? {
            tasks.append(&mut serde_json::from_str(&of_note)?);
        }
        Ok(tasks)
    }

    pub fn vault_people(&self) -> Result<Vec<PathBuf>> {
        const _: () = assert!(Kind::Person as u8 == 5, "the index `cards_of_people` holds this number");
        let select = "SELECT DISTINCT path FROM cards CROSS JOIN files ON file = id WHERE kind = 5 AND flags != 0";
        Ok(self.rows(select, [], |row| path_in(row, 0))?.into_iter().filter(|path| path.is_absolute()).collect())
    }

    fn load_cards(&mut self) -> Result<()> {
        if self.version == 0 {
            let unpack = |row: &Row<'_>| {
                let speakers = serde_json::from_str(row.get_ref(1)?.as_str()?).unwrap_or_default();
                Ok((row.get(0)?, Cards::unpack(row.get_ref(2)?.as_blob()?, speakers)))
            };
            (self.version, self.cards) =
                self.rows("SELECT version, speakers, cards FROM packed", [], unpack)?.pop().unwrap_or_default();
        }
        let mut changed = self.db.prepare_cached(
            "SELECT number, version, flags, kind, file, previous, length, day, told_first, told_last, until, speaker,
                    passage
             FROM cards WHERE version > ? ORDER BY version, number",
        )?;
        let mut rows = changed.query([self.version])?;
        while let Some(row) = rows.next()? {
            let card = Card {
                flags: row.get(2)?,
                kind: row.get::<_, Option<u8>>(3)?.and_then(|kind| Kind::ALL.get(usize::from(kind)).copied()),
                file: row.get(4)?,
                previous: row.get(5)?,
                length: row.get(6)?,
                day: row.get(7)?,
                told: (row.get(8)?, row.get(9)?),
                until: row.get(10)?,
                passage: row.get(12)?,
                ..Card::default()
            };
            self.cards.put(row.get(0)?, card, row.get(11)?);
            (self.version, self.unpacked) = (row.get(1)?, self.unpacked + 1);
        }
        Ok(())
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.db.prepare_cached(sql)?.query_map(values, read)?.collect::<rusqlite::Result<_>>()?)
    }

    /// Where any of `terms` occurs in what may be recalled, in order.
    pub fn postings(&self, terms: &[String]) -> Result<Vec<Posting>> {
        let mut postings = Vec::new();
        let is_findable = |card: &Card| card.has(flag::LIVE) && !card.has(flag::PROPOSED);
        let counts = |posting: &Posting| self.cards.all.get(posting.number as usize).is_some_and(is_findable);
        for term in terms {
            self.rows("SELECT places FROM postings WHERE term = ? ORDER BY block", [term], |row| {
                postings.extend(row.get_ref(0)?.as_blob()?.as_chunks().0.iter().map(Posting::decode).filter(counts));
                Ok(())
            })?;
        }
        postings.sort();
        postings.dedup();
        Ok(postings)
    }

    /// Up to `limit` terms that start with `start` and are longer.
    pub fn terms_from(&self, start: &str, limit: u32) -> Result<Vec<String>> {
        let select = "SELECT DISTINCT term FROM postings WHERE term > ?1 AND term < ?1 || char(0x10ffff) LIMIT ?2";
        self.rows(select, params![start, limit], |row| row.get(0))
    }

    pub fn hit(&self, number: Number) -> Result<Hit> {
        let mut select = self.db.prepare_cached("SELECT hit FROM hits WHERE number = ?")?;
        Ok(serde_json::from_str(&select.query_row([number], |row| row.get::<_, String>(0))?)?)
    }

    pub fn with_handle(&self, kind: Handle, text: &str) -> Result<Vec<Number>> {
        let mut numbers =
            self.rows("SELECT number FROM handles WHERE handle = ?", params![handle(kind, text)], |row| row.get(0))?;
        numbers.retain(|&number| self.cards.get(number).has(flag::LIVE));
        Ok(numbers)
    }
}
