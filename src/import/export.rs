//! A service's export, read one record at a time however large it is.

use std::cell::Cell;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, anyhow, ensure};
use serde::de::{Deserializer, Error, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::lines::{MAX_RECORD_BYTES, TooLong, as_utf8};
use super::{Reader, archive};

/// A file that starts with so many useless records is something else.
const MAX_STRANGERS: usize = 1000;

/// Calls `take` with each record, and what to call it in a message. `wanted` is how the names of the files start
/// that hold records, or those of their folders.
pub(super) fn read(
    reader: &mut Reader<'_>,
    wanted: &[&str],
    mut take: impl FnMut(&mut Reader<'_>, &str, &str) -> Result<()>,
) -> Result<()> {
    let members = archive::members(&reader.paths, wanted, &mut reader.skipped)?;
    let (total, mut done) = (members.iter().map(|member| member.size).sum::<u64>(), 0);
    for member in members {
        let (mut number, mut has_one) = (0, false);
        let each = |record: &str| {
            (done, number) = (done + record.len() as u64, number + 1);
            reader.percent = Some(done * 100 / total.max(1));
            let shown = format!("record {number} of {}", member.name);
            has_one |= take(reader, record, &shown).inspect_err(|fault| reader.skip(&shown, fault)).is_ok();
            has_one || number < MAX_STRANGERS
        };
        let read = member.read(|file| records(file, each));
        read.unwrap_or_else(|fault| reader.skip(format!("{} from record {} on", member.name, number + 1), fault));
    }
    Ok(())
}

/// Each element of an array, or each object that stands in its place, for as long as `each` says to go on.
fn records(file: impl Read, mut each: impl FnMut(&str) -> bool) -> Result<()> {
    struct Records<F>(F);
    impl<'de, F: FnMut(&str) -> serde_json::Result<()>> Visitor<'de> for Records<F> {
        type Value = ();

        fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            out.write_str("a list of records")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut elements: A) -> Result<(), A::Error> {
            while let Some(record) = elements.next_element::<Box<RawValue>>()? {
                self.0(record.get()).map_err(A::Error::custom)?;
            }
            Ok(())
        }
    }
    let read = Cell::new(0);
    let mut each = |record: &str| {
        read.set(0);
        each(record).then_some(()).ok_or_else(|| serde_json::Error::custom("none of its records is of any use"))
    };
    let mut file = BufReader::with_capacity(1 << 16, Metered { file: as_utf8(file), read: &read });
    let is_object = file.fill_buf()?.trim_ascii_start().starts_with(b"{");
    let mut json = serde_json::Deserializer::from_reader(file);
    let parsed = match is_object {
        true => json.into_iter::<Box<RawValue>>().try_for_each(|record| each(record?.get())),
        false => json.deserialize_seq(Records(each)).and_then(|()| json.end()),
    };
    ensure!(read.get() <= MAX_RECORD_BYTES, TooLong(MAX_RECORD_BYTES));
    parsed.map_err(|fault| anyhow!("it is damaged, or is not JSON in UTF-8: {fault}"))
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
