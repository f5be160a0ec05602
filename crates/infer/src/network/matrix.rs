//! Multiplying by quantised weights, where nearly all the time goes.

use anyhow::Result;
use candle_core::quantized::QMatMul;
use candle_core::{Device, Module, Tensor};

#[cfg(target_arch = "x86_64")]
use super::packed::Packed;
use super::{Kernel, cores};
use crate::gguf::Stored;

pub enum Matrix {
    #[cfg(target_arch = "x86_64")]
    Packed(Packed),
    /// candle's kernels, which use NEON on Arm and work everywhere.
    Portable { weights: QMatMul, columns: usize },
}

impl Matrix {
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub fn load(stored: &Stored, kernel: Kernel) -> Result<Self> {
        #[cfg(target_arch = "x86_64")]
        if let Some(packed) = Packed::load(stored, kernel)? {
            return Ok(Self::Packed(packed));
        }
        let weights = QMatMul::from_qtensor(stored.quantised(0..stored.rows)?)?;
        Ok(Self::Portable { weights, columns: stored.columns })
    }
}

/// Multiplies each row of `input` by each of `matrices`.
pub fn apply<const N: usize>(matrices: [&Matrix; N], input: &[f32]) -> Result<[Vec<f32>; N]> {
    #[cfg(target_arch = "x86_64")]
    let mut rounded = None;
    let mut products = [const { Vec::new() }; N];
    for (matrix, product) in matrices.into_iter().zip(&mut products) {
        *product = match matrix {
            #[cfg(target_arch = "x86_64")]
            Matrix::Packed(packed) => packed.apply(rounded.get_or_insert_with(|| packed.round(input))),
            Matrix::Portable { weights, columns } => {
                let input = Tensor::from_slice(input, (input.len() / columns, *columns), &Device::Cpu)?;
                weights.forward(&input)?.flatten_all()?.to_vec1()?
            }
        };
    }
    Ok(products)
}

/// Widens each row of `input` through `gate` and `up`, and narrows it again through `down`.
pub fn feed_forward([gate, up, down]: [&Matrix; 3], input: &[f32]) -> Result<Vec<f32>> {
    #[cfg(target_arch = "x86_64")]
    if let (Matrix::Packed(gate), Matrix::Packed(up), Matrix::Packed(down)) = (gate, up, down) {
        return Ok(down.apply(&gate.gate(up, &gate.round(input))));
    }
    let [mut gates, ups] = apply([gate, up], input)?;
    cores::gate(&mut gates, &ups);
    let [output] = apply([down], &gates)?;
    Ok(output)
}
