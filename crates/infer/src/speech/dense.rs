//! Multiplying by weights in floats, for the first steps, where bytes would drown the quiet parts of a sound.

use crate::Kernel;
use crate::encoder::attention::{LANES, Lanes, weigh};

const BLOCK: usize = 64;

pub struct Dense {
    rows: usize,
    columns: usize,
    /// Page after page, with a lane for each row.
    turned: Vec<Lanes>,
}

impl Dense {
    pub fn new(rows: usize, columns: usize, weight: impl Fn(usize, usize) -> f32) -> Self {
        let lanes = |at: usize| {
            let rows = std::array::from_fn(|lane| Some(at / columns * LANES + lane).filter(|row| *row < rows));
            rows.map(|row| row.map_or(0.0, |row| weight(row, at % columns)))
        };
        Self { rows, columns, turned: (0..rows.div_ceil(LANES) * columns).map(lanes).collect() }
    }

    /// Multiplies each window of `input`. One starts every `stride` values.
    pub fn slide(&self, input: &[f32], stride: usize, kernel: Kernel) -> Vec<f32> {
        let mut output = vec![0.0; ((input.len() - self.columns) / stride + 1) * self.rows];
        kernel.share(
            output.chunks_mut(BLOCK * self.rows).enumerate(),
            #[inline(always)]
            |(block, output)| {
                let (input, count) = (&input[block * BLOCK * stride..], output.len() / self.rows);
                for (page, row) in self.turned.chunks(self.columns).zip((0..).step_by(LANES)) {
                    let lanes = LANES.min(self.rows - row);
                    for first in (0..count).step_by(2) {
                        let pair = [first, (first + 1).min(count - 1)];
                        let sums = weigh(pair.map(|at| &input[at * stride..]), page.iter(), kernel.fuses());
                        for (at, sums) in pair.into_iter().zip(sums) {
                            output[at * self.rows + row..][..lanes].copy_from_slice(&sums[..lanes]);
                        }
                    }
                }
            },
        );
        output
    }
}
