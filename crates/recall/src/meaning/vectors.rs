//! The vectors on disk, in a file for each model. A search reads the whole file, which at a byte for each number
//! takes less time than the reranker does, and holds nothing in memory afterwards.
//!
//! A file starts with the model's [`Ruler`]. Each row is a passage's key, a scale and the bytes. The key is a hash of
//! the passage's text, so the vectors outlast renames and a new index. A long passage has several rows.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use crab_store::workspace::files::{cannot_write, make_folder};

use super::ruler::Ruler;
use super::sense::Sense;
use crate::item::digest;

/// Raise it with any change to the rows, the yardstick, or what is embedded of a passage.
const FORMAT: u32 = 1;
const WIDEST: u32 = 1 << 14;
const BEFORE_BYTES: usize = size_of::<i64>() + size_of::<f32>();

pub struct Vectors {
    folder: PathBuf,
}

/// A file, at its first row.
struct Rows {
    ruler: Ruler,
    reader: BufReader<File>,
}

impl Rows {
    /// Nothing if the file is missing or damaged, and so is to be made again.
    fn open(path: &Path) -> Option<Self> {
        let (mut reader, mut start) = (BufReader::with_capacity(1 << 18, File::open(path).ok()?), [0u32; 3]);
        reader.read_exact(cast_slice_mut(&mut start)).ok()?;
        let [FORMAT, width @ 1..=WIDEST, spread] = start else { return None };
        let mut ruler = Ruler { spread: f32::from_bits(spread), mean: vec![0.0; width as usize] };
        reader.read_exact(cast_slice_mut(&mut ruler.mean)).ok()?;
        (ruler.spread.is_normal() && ruler.mean.iter().all(|value| value.is_finite())).then_some(Self { ruler, reader })
    }

    /// Shows each whole row with its key.
    fn visit(&mut self, mut see: impl FnMut(&Ruler, i64, &[u8]) -> io::Result<()>) -> io::Result<()> {
        let mut row = vec![0; BEFORE_BYTES + self.ruler.mean.len()];
        while !self.reader.fill_buf()?.is_empty() && self.reader.read_exact(&mut row).is_ok() {
            see(&self.ruler, pod_read_unaligned(&row[..8]), &row)?;
        }
        Ok(())
    }
}

fn header(ruler: &Ruler) -> Vec<u8> {
    [cast_slice(&[FORMAT, ruler.mean.len() as u32, ruler.spread.to_bits()]), cast_slice(&ruler.mean)].concat()
}

impl Vectors {
    pub(crate) fn new(cache: &Path) -> Self {
        Self { folder: cache.join("vectors") }
    }

    fn path(&self, model: &str) -> PathBuf {
        self.folder.join(format!("{:016x}", digest(model)))
    }

    /// Keeps other writers out until it is dropped.
    fn lock(&self) -> Result<File> {
        let folder = make_folder(&self.folder).and_then(|()| File::open(&self.folder));
        folder.and_then(|folder| folder.lock().map(|()| folder)).with_context(|| cannot_write(&self.folder))
    }

    /// How many numbers a model's vectors have, once it has been measured.
    pub fn width(&self, model: &str) -> Option<usize> {
        Rows::open(&self.path(model)).map(|rows| rows.ruler.mean.len())
    }

    /// Takes a model's vectors for the yardstick. What another model left under its name is dropped.
    pub fn measure(&self, model: &str, yardstick: &[Vec<f32>]) -> Result<()> {
        let (_lock, path, ruler) = (self.lock()?, self.path(model), Ruler::new(yardstick));
        ensure!(ruler.mean.len() <= WIDEST as usize, "the vectors of {model} have more than {WIDEST} numbers");
        if Rows::open(&path).is_none_or(|rows| !rows.ruler.agrees_with(&ruler)) {
            std::fs::write(&path, header(&ruler)).with_context(|| cannot_write(&path))?;
        }
        Ok(())
    }

    pub fn keys(&self, model: &str) -> Result<HashSet<i64>> {
        let mut keys = HashSet::new();
        let see = |_: &Ruler, key, _: &[u8]| {
            keys.insert(key);
            Ok(())
        };
        Rows::open(&self.path(model)).map(|mut rows| rows.visit(see)).transpose()?;
        Ok(keys)
    }

    /// How close each passage is to a question's vector. Nothing until the model has been measured.
    pub fn sense(&self, model: &str, question: &[f32]) -> Result<Option<Sense>> {
        let rows = Rows::open(&self.path(model)).filter(|rows| rows.ruler.mean.len() == question.len());
        let Some(mut rows) = rows else { return Ok(None) };
        let count = rows.reader.get_ref().metadata()?.len() as usize / (BEFORE_BYTES + question.len());
        let (mut sense, asked) = (Sense::asking(&rows.ruler, question, count), rows.ruler.round(question));
        rows.visit(|ruler, key, row| {
            let (scale, bytes) = (pod_read_unaligned(&row[8..BEFORE_BYTES]), cast_slice(&row[BEFORE_BYTES..]));
            sense.note(key, ruler.closeness(&asked, scale, bytes));
            Ok(())
        })?;
        Ok(Some(sense))
    }

    /// Adds the vectors that `still_wanted` gives. It runs under the lock, so that no forgetting comes between.
    pub(crate) fn add<'a>(
        &self,
        model: &str,
        still_wanted: impl FnOnce() -> Result<Vec<(i64, &'a [f32])>>,
    ) -> Result<()> {
        let (_lock, path) = (self.lock()?, self.path(model));
        // The cache may be deleted at any time.
        let Some(Rows { ruler, .. }) = Rows::open(&path) else { return Ok(()) };
        let (width, mut rows) = (ruler.mean.len(), Vec::new());
        for (key, vector) in still_wanted()? {
            ensure!(
                [0, width].contains(&vector.len()),
                "the vectors of {model} have changed in length; run `crab memory reindex`"
            );
            let rounded = ruler.round(vector);
            rows.extend([&key.to_ne_bytes()[..], &rounded.scale.to_ne_bytes(), cast_slice(&rounded.bytes)].concat());
        }
        let append = || {
            let mut file = File::options().append(true).open(&path)?;
            let length = file.metadata()?.len();
            // A kill may have left half a row.
            file.set_len(length - (length - header(&ruler).len() as u64) % (BEFORE_BYTES + width) as u64)?;
            file.write_all(&rows)
        };
        append().with_context(|| cannot_write(&path))
    }

    /// Drops every model's vectors but those with the keys that `live` gives.
    pub(crate) fn retain(&self, live: impl FnOnce() -> Result<HashSet<i64>>) -> Result<()> {
        if !self.folder.exists() {
            return Ok(());
        }
        let (_lock, live, part) = (self.lock()?, live()?, self.folder.join("part"));
        let rewrite = |path: &Path| {
            let Some(mut rows) = Rows::open(path).filter(|_| path != part) else { return std::fs::remove_file(path) };
            let mut kept = BufWriter::new(File::create(&part)?);
            kept.write_all(&header(&rows.ruler))?;
            rows.visit(|_, key, row| if live.contains(&key) { kept.write_all(row) } else { Ok(()) })?;
            kept.flush().and_then(|()| std::fs::rename(&part, path))
        };
        let paths: Vec<PathBuf> = self.folder.read_dir()?.flatten().map(|entry| entry.path()).collect();
        let mut present = paths.iter().filter(|path| path.exists());
        present.try_for_each(|path| rewrite(path).with_context(|| cannot_write(path)))
    }
}
