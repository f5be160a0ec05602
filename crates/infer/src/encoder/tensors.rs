//! An encoder's safetensors, read as floats a few rows at a time.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Tensor};

pub struct Tensors(MmapedSafetensors);

impl Tensors {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: the file is only read, and if it shrinks meanwhile it is this process that dies.
        Ok(Self(unsafe { MmapedSafetensors::new(path) }.ok().context("its safetensors are damaged")?))
    }

    pub fn has(&self, name: &str) -> bool {
        self.whole_name(name).is_some()
    }

    /// A model with a last layer for one task keeps the rest under its family's name.
    fn whole_name(&self, name: &str) -> Option<String> {
        let mut names = ["", "roberta.", "bert.", "model."].into_iter().map(|family| format!("{family}{name}"));
        names.find(|name| self.0.get(name).is_ok())
    }

    /// A vector is one row.
    pub fn whole(&self, name: &str, rows: usize, columns: usize) -> Result<Vec<f32>> {
        self.rows(name, 0..rows, columns)
    }

    pub fn rows(&self, name: &str, rows: Range<usize>, columns: usize) -> Result<Vec<f32>> {
        let view = self.whole_name(name).and_then(|name| self.0.get(&name).ok());
        let view = view.with_context(|| format!("it has no tensor {name}"))?;
        let row: usize = view.shape().iter().skip(usize::from(view.shape().len() > 1)).product();
        ensure!(row == columns, "its tensor {name} does not have {columns} columns");
        let kind = DType::try_from(view.dtype())?;
        let row = columns * kind.size_in_bytes();
        let bytes = view.data().get(rows.start * row..rows.end * row);
        let bytes = bytes.with_context(|| format!("its tensor {name} has too few rows"))?;
        let stored = Tensor::from_raw_buffer(bytes, kind, &[rows.len() * columns], &Device::Cpu)?;
        Ok(stored.to_dtype(DType::F32)?.to_vec1()?)
    }
}
