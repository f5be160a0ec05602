//! A service's export, read one record at a time however large it is.

use std::cell::Cell;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor, value::MapAccessDeserializer};
use serde_json::{Value, value::RawValue};

use super::Reader;
use super::lines::TooLong;
use super::reader::files;

pub(super) const MAX_RECORD_BYTES: usize = 128 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    Conversations,
    Memories,
}

/// Calls `take` with each record, and what to call it in a message. The export is a ZIP, the folder
/// that it unpacks to, or one JSON file.
pub(super) fn read(
    reader: &mut Reader<'_>,
    mut take: impl FnMut(&mut Reader<'_>, Holds, &str, &str) -> Result<()>,
) -> Result<()> {
    let root = reader.root.clone();
    let is_json = root.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
    let (mut zip, mut members) = (None, Vec::new());
    if root.is_dir() || is_json {
        for path in files(&root, "") {
            members.push((path.to_string_lossy().into_owned(), path.metadata()?.len(), 0));
        }
    } else {
        let cannot_read =
            || format!("cannot read {} as a ZIP; if its download was cut short, fetch it again", root.display());
        let archive = zip.insert(zip::ZipArchive::new(BufReader::new(File::open(&root)?)).with_context(cannot_read)?);
        for at in 0..archive.len() {
            let member = archive.by_index_raw(at).with_context(cannot_read)?;
            members.push((member.name()?.into_owned(), member.size(), at));
        }
        members.retain(|(name, ..)| !name.ends_with('/') && !name.starts_with("__MACOSX"));
        members.sort();
    }
    let file_name = |name: &str| Path::new(name).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let holds = |name: &str| match file_name(name).strip_suffix(".json") {
        Some("memories") => Some(Holds::Memories),
        stem => (is_json || stem.is_some_and(|stem| stem.starts_with("conversations"))).then_some(Holds::Conversations),
    };
    let total: u64 = members.iter().filter(|(name, ..)| holds(name).is_some()).map(|(_, size, _)| size).sum();
    let mut done = 0;
    for (name, _, at) in members {
        let (shown, Some(holds)) = (file_name(&name), holds(&name)) else {
            reader.skip(file_name(&name), "crab has no use for it");
            continue;
        };
        let mut number = 0;
        let each = |record: &str| {
            (done, number) = (done + record.len() as u64, number + 1);
            reader.percent = Some(done * 100 / total.max(1));
            let shown = format!("record {number} of {shown}");
            take(reader, holds, record, &shown).unwrap_or_else(|fault| reader.skip(&shown, fault));
        };
        let read = match &mut zip {
            Some(zip) => zip.by_index(at).map_err(Into::into).and_then(|member| records(member, each)),
            None => File::open(&name).map_err(Into::into).and_then(|file| records(file, each)),
        };
        read.unwrap_or_else(|fault| reader.skip(format!("{shown} from record {} on", number + 1), fault));
    }
    Ok(())
}

/// Each element of an array, or the one object that stands in its place.
fn records(file: impl Read, mut each: impl FnMut(&str)) -> Result<()> {
    struct Records<F>(F);
    impl<'de, F: FnMut(&str)> Visitor<'de> for Records<F> {
        type Value = ();

        fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            out.write_str("a list of records")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut elements: A) -> Result<(), A::Error> {
            while let Some(record) = elements.next_element::<Box<RawValue>>()? {
                self.0(record.get());
            }
            Ok(())
        }

        fn visit_map<A: MapAccess<'de>>(mut self, fields: A) -> Result<(), A::Error> {
            <Value as serde::Deserialize>::deserialize(MapAccessDeserializer::new(fields))
                .map(|it| self.0(&it.to_string()))
        }
    }
    let read = Cell::new(0);
    let each = |record: &str| {
        read.set(0);
        each(record);
    };
    let mut file = BufReader::with_capacity(1 << 16, Metered { file, read: &read });
    if let Some((encoding, length)) = encoding_rs::Encoding::for_bom(file.fill_buf()?) {
        anyhow::ensure!(encoding == encoding_rs::UTF_8, "it is not UTF-8 text; save it again as UTF-8");
        file.consume(length);
    }
    let mut json = serde_json::Deserializer::from_reader(file);
    let parsed = json.deserialize_any(Records(each)).and_then(|()| json.end());
    anyhow::ensure!(read.get() <= MAX_RECORD_BYTES, TooLong(MAX_RECORD_BYTES));
    parsed.map_err(|fault| anyhow!("it is damaged: {fault}"))
}

/// Ends once more than a record's limit has been `read`.
struct Metered<'a, R> {
    file: R,
    read: &'a Cell<usize>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, bytes: &mut [u8]) -> std::io::Result<usize> {
        let length = if self.read.get() > MAX_RECORD_BYTES { 0 } else { self.file.read(bytes)? };
        self.read.update(|read| read + length);
        Ok(length)
    }
}
