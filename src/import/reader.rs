//! What all sources' readers share: batching, and reading leniently.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use crab_recall::digest;
use crab_store::clock::Clock;
use crab_store::memory::Property;
use crab_store::secret::Masker;
use crab_store::text;
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use regex::Regex;
use serde_json::Value;

use super::skipped::{Skipped, UNUSED};
use super::wrappers::Wrappers;
use super::{Batch, Chat, Message, lines};
use crate::notebook::Page;

const BATCH_BYTES: usize = 2 << 20;
const BATCH_CHATS: usize = 1000;
/// Pages link to each other, so all are held until the end.
const PAGE_BYTES: usize = 64 << 20;
const SETTINGS: [&str; 5] = ["config.json", "config.yaml", "openclaw.json", "auth.json", ".env"];

/// Something that `crab import` reads.
#[derive(Clone, Copy)]
pub struct Source {
    /// It is part of the keys by which a later import knows what it has brought already.
    pub(super) name: &'static str,
    pub(super) help: &'static str,
    pub form: Form,
    /// What its program writes in the user's name, as [`Wrappers`] describes.
    pub(super) wrappers: &'static [&'static str],
    pub(super) read: fn(&mut Reader<'_>) -> Result<()>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// An assistant's folder, which may hold its credentials too.
    Home,
    Export,
    /// One file, whose chats keep the names that it gives them.
    Messages,
}

pub struct Reader<'a> {
    pub(super) source: Source,
    pub(super) wrappers: Rc<Wrappers>,
    /// Only an export has several.
    pub(super) paths: Vec<PathBuf>,
    /// The first of them.
    pub(super) root: PathBuf,
    pub(super) clock: Clock,
    /// How much of an export has been read.
    pub(super) percent: Option<u64>,
    /// Knows the credentials in the source's own settings, if it has any.
    masker: Option<Masker>,
    send: &'a mut dyn FnMut(Batch, Option<u64>),
    chats: Vec<Chat>,
    bytes: usize,
    pages: Vec<Page>,
    page_bytes: usize,
    /// By which a page is known that comes twice, as from a ZIP and the folder beside it.
    page_digests: HashSet<i64>,
    pub(super) skipped: Skipped,
    /// The files that were read or named as skipped, and the folders above them.
    seen: HashSet<PathBuf>,
    /// The files and folders that were named as skipped.
    named: HashSet<PathBuf>,
}

impl<'a> Reader<'a> {
    /// Calls `send` with each batch, and with the percentage read where that is known.
    pub fn read(
        source: Source,
        paths: &[PathBuf],
        clock: Clock,
        send: &'a mut dyn FnMut(Batch, Option<u64>),
    ) -> Result<Skipped> {
        for path in paths {
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        }
        let (root, is_home) = (paths.first().context("no path was given")?, source.form == Form::Home);
        ensure!(root.is_dir() || !is_home, "{} is a file; name the assistant's home folder", root.display());
        let (chats, pages, page_digests, skipped, seen, named) = Default::default();
        let mut reader = Self {
            source,
            wrappers: Rc::new(Wrappers::new(source.wrappers)),
            paths: paths.into(),
            root: root.clone(),
            clock,
            percent: None,
            masker: is_home.then(|| credentials(root)),
            send,
            chats,
            bytes: 0,
            pages,
            page_bytes: 0,
            page_digests,
            skipped,
            seen,
            named,
        };
        (source.read)(&mut reader)?;
        if is_home {
            reader.skip_the_rest();
        }
        let last = Batch { chats: reader.chats, pages: reader.pages, ..Batch::default() };
        if !last.chats.is_empty() || !last.pages.is_empty() {
            (reader.send)(last, reader.percent);
        }
        Ok(reader.skipped)
    }

    fn key(&self, name: &str) -> String {
        format!("{}/{name}", text::capitalised(self.source.name))
    }

    pub(super) fn chat(&mut self, mut chat: Chat) {
        if chat.messages.is_empty() {
            return;
        }
        if self.bytes >= BATCH_BYTES || self.chats.len() >= BATCH_CHATS {
            self.bytes = 0;
            (self.send)(Batch { chats: std::mem::take(&mut self.chats), ..Batch::default() }, self.percent);
        }
        if self.source.form != Form::Messages {
            [&mut chat.name].into_iter().chain(&mut chat.aliases).for_each(|name| *name = self.key(name));
        }
        for text in chat.messages.iter_mut().flat_map(Message::texts) {
            self.masker.iter().for_each(|masker| *text = masker.mask(text));
            self.bytes += text.len() + size_of::<Message>();
        }
        self.chats.push(chat);
    }

    pub(super) fn page(&mut self, mut page: Page) {
        if page.from.is_empty() {
            page.from = page.key.clone();
        }
        if self.source.form == Form::Export
            && !self.page_digests.insert(digest(&[&*page.key, &page.title, &page.body].join("\n")))
        {
            return;
        }
        let bytes = page.body.len() + size_of::<Page>();
        if self.page_bytes + bytes > PAGE_BYTES {
            let why = format!("an import's notes are limited to {} MiB in all", PAGE_BYTES >> 20);
            return self.skipped.add_within(1, "note", &page.from, why);
        }
        self.page_bytes += bytes;
        self.masker.iter().for_each(|masker| page.mask(masker));
        self.pages.push(Page { key: self.key(&page.key), ..page });
    }

    pub(super) fn skip(&mut self, what: impl ToString, why: impl ToString) {
        self.skipped.add(what, why);
    }

    pub(super) fn skip_file(&mut self, path: &Path, why: impl ToString) {
        self.skip(self.shown(path), why);
        self.seen.extend(path.ancestors().map(Path::to_owned));
        self.named.insert(path.into());
    }

    pub(super) fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).display().to_string()
    }

    /// The path may name a home, or the workspace in it.
    pub(super) fn workspace(&self) -> PathBuf {
        Some(self.root.join("workspace")).filter(|folder| folder.is_dir()).unwrap_or(self.root.clone())
    }

    /// The same path under the workspace and under the home, once if those are the same.
    pub(super) fn in_both(&self, path: &str) -> Vec<PathBuf> {
        let mut paths = vec![self.workspace().join(path), self.root.join(path)];
        paths.dedup();
        paths
    }

    /// Works on a file if there is one. A failure is reported, and ends nothing.
    pub(super) fn attempt<T>(&mut self, path: &Path, work: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        path.exists().then(|| self.seen.extend(path.ancestors().map(Path::to_owned)))?;
        work(self).inspect_err(|fault| self.skip_file(path, fault.root_cause())).ok()
    }

    pub(super) fn text(&mut self, path: &Path) -> Option<String> {
        self.attempt(path, |_| Ok(text::with_lf(&lines::whole(path)?)))
    }

    /// The objects of a JSON Lines file, with null for each line that cannot be read.
    pub(super) fn lines(&mut self, path: &Path) -> Vec<Value> {
        let mut objects = Vec::new();
        self.attempt(path, |reader| {
            let mut file: Box<dyn std::io::Read> = Box::new(File::open(path)?);
            if path.extension().is_some_and(|ending| ending == "zst") {
                let unpacked = lines::within(ruzstd::decoding::StreamingDecoder::new(file)?, lines::MAX_RECORD_BYTES)?;
                file = Box::new(std::io::Cursor::new(unpacked));
            }
            lines::each(file, |number, line| {
                let object = line.and_then(|line| {
                    lines::parse::<Value>(line).ok().filter(Value::is_object).context("not a JSON object")
                });
                let skip = |why: &anyhow::Error| reader.skip(format!("{} line {number}", reader.shown(path)), why);
                objects.push(object.inspect_err(skip).unwrap_or_default());
            })
        });
        objects
    }

    /// Seconds or milliseconds since 1970, or text. A time without an offset is in the owner's zone.
    pub(super) fn time(&self, value: &Value) -> Option<Timestamp> {
        time_in(value, &self.clock.zone())
    }

    pub(super) fn day(&self, time: Option<Timestamp>) -> Option<Property> {
        time.map(|time| Property::Date(self.clock.local(time).date()))
    }

    fn skip_the_rest(&mut self) {
        self.seen.insert(self.workspace());
        let mut walk = walkdir::WalkDir::new(&self.root).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let Ok(entry) = entry else { continue };
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
            let is_entered = self.seen.contains(path) && !self.named.contains(path);
            if entry.file_type().is_dir() && !is_entered {
                walk.skip_current_dir();
            }
            if self.seen.contains(path) {
                continue;
            }
            let is_empty = path.read_dir().is_ok_and(|mut inside| inside.next().is_none())
                || path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
            let is_scratch =
                name.starts_with(['.', '~']) || ["-wal", "-shm", ".lock"].iter().any(|it| name.ends_with(it));
            let why = match &*name {
                name if SETTINGS.contains(&name) || name == "credentials" => {
                    "settings and credentials are never imported"
                }
                _ if is_empty || is_scratch => continue,
                "HEARTBEAT.md" => "each check calls a model, so copy those that you want by hand",
                "AGENTS.md" | "TOOLS.md" => "it instructs the other assistant, so copy what you want into SOUL.md",
                _ => UNUSED,
            };
            self.skip(self.shown(path), why);
        }
    }
}

/// A masker for the keys in a home's settings, which may have been pasted into its chats and notes too.
fn credentials(home: &Path) -> Masker {
    let setting = Regex::new(r#"(?i)(?:(key)|token|secret|password)["']?[ \t]*[:=][ \t]*["']?([^\s"',${}]+)"#)
        .expect("a valid pattern");
    let settings = SETTINGS.map(|name| lines::whole(&home.join(name)).unwrap_or_default()).join("\n");
    // Many things are called a key, but one that opens something has a digit.
    let found = setting.captures_iter(&settings).filter(|it| it.get(1).is_none() || it[2].contains(char::is_numeric));
    Masker::new(found.map(|it| it[2].into()))
}

pub(super) fn time_in(value: &Value, zone: &TimeZone) -> Option<Timestamp> {
    let time = match (value.as_f64(), value.as_str().map(str::trim)) {
        (Some(number), _) => {
            Timestamp::from_millisecond((if number < 1e11 { number * 1e3 } else { number }) as i64).ok()
        }
        (_, Some(text)) if text.parse::<f64>().is_ok() => time_in(&text.parse::<f64>().ok()?.into(), zone),
        (_, Some(text)) => {
            let local = |time: DateTime, zone: TimeZone| Some(time.to_zoned_datetime(zone).ok()?.timestamp());
            let dashed = DateTime::strptime("%Y-%m-%dT%H-%M-%S", text).ok().and_then(|time| local(time, TimeZone::UTC));
            dashed.or_else(|| text.parse().ok()).or_else(|| local(text.parse().ok()?, zone.clone()))
        }
        _ => None,
    };
    time.filter(|time| (1971..9999).contains(&time.to_zoned_datetime(TimeZone::UTC).year()))
}

pub(super) fn modified(path: &Path) -> Option<Timestamp> {
    path.metadata().ok()?.modified().ok()?.try_into().ok()
}
