//! A GGUF file, read a few rows at a time so that loading never holds the weights twice.

use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use candle_core::Device;
use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::{GgmlDType, QTensor, ggml_file};

pub struct Gguf {
    file: Arc<File>,
    content: Content,
}

/// A tensor in the file.
pub struct Stored {
    file: Arc<File>,
    start: u64,
    pub kind: GgmlDType,
    pub rows: usize,
    pub columns: usize,
}

impl Gguf {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let content = Content::read(&mut BufReader::new(&file)).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.lines().next().unwrap_or_default();
            anyhow!("it is not a GGUF file, is cut short, or is quantised in a way that crab cannot read ({cause})")
        })?;
        Ok(Self { file: Arc::new(file), content })
    }

    pub(crate) fn value(&self, key: &str) -> Result<&Value> {
        self.content.metadata.get(key).with_context(|| format!("it does not state {key}"))
    }

    pub(crate) fn text(&self, key: &str) -> Result<&str> {
        Ok(self.value(key)?.to_string()?)
    }

    pub(crate) fn texts(&self, key: &str) -> Result<Vec<&str>> {
        self.value(key)?.to_vec()?.iter().map(|value| Ok(value.to_string()?.as_str())).collect()
    }

    pub(crate) fn count(&self, key: &str) -> Result<usize> {
        Ok(self.value(key)?.to_u64()?.try_into()?)
    }

    pub(crate) fn tensor_names(&self) -> impl Iterator<Item = &str> {
        self.content.tensor_infos.keys().map(String::as_str)
    }

    /// The tensor `name`, which must have this shape. A vector is one row.
    pub(crate) fn tensor(&self, name: &str, rows: usize, columns: usize) -> Result<Stored> {
        let info = self.content.tensor_infos.get(name).with_context(|| format!("it has no tensor {name}"))?;
        let (shape, kind) = (info.shape.dims(), info.ggml_dtype);
        ensure!(
            (shape == [rows, columns] || (rows == 1 && shape == [columns]))
                && rows > 0
                && columns > 0
                && columns.is_multiple_of(kind.block_size()),
            "its tensor {name} has the shape {shape:?}, where [{rows}, {columns}] belongs"
        );
        let start = self.content.tensor_data_offset.saturating_add(info.offset);
        let stored = Stored { file: self.file.clone(), start, kind, rows, columns };
        let end = start.saturating_add(stored.row_bytes().saturating_mul(rows) as u64);
        ensure!(end <= self.file.metadata()?.len(), "it is cut short; fetch it again");
        Ok(stored)
    }
}

impl Stored {
    pub fn row_bytes(&self) -> usize {
        (self.columns / self.kind.block_size()).saturating_mul(self.kind.type_size())
    }

    pub fn bytes(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; rows.len() * self.row_bytes()];
        self.file.read_exact_at(&mut bytes, self.start + (rows.start * self.row_bytes()) as u64)?;
        Ok(bytes)
    }

    pub fn quantised(&self, rows: Range<usize>) -> Result<QTensor> {
        let shape = vec![rows.len(), self.columns];
        Ok(ggml_file::qtensor_from_ggml(self.kind, &self.bytes(rows)?, shape, &Device::Cpu)?)
    }

    pub fn floats(&self, rows: Range<usize>) -> Result<Vec<f32>> {
        Ok(self.quantised(rows)?.dequantize(&Device::Cpu)?.flatten_all()?.to_vec1()?)
    }
}
