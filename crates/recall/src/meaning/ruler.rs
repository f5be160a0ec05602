//! Putting any model's vectors on one scale.
//!
//! Models differ in how alike they find unrelated texts. So each is measured on a few sentences that have nothing to
//! do with each other, and *closeness* is counted in the spread among those: 0 is unrelated, and 5 is rare by chance.

/// A model that finds all the sentences alike would otherwise find everything else close.
const LEAST_SPREAD: f32 = 0.02;
/// Scores grow with e to the power of closeness, and must stay finite.
const FARTHEST: f32 = 100.0;

pub fn yardstick() -> Vec<&'static str> {
    include_str!("yardstick.txt").lines().collect()
}

#[derive(Clone)]
pub struct Ruler {
    pub spread: f32,
    pub mean: Vec<f32>,
}

/// How far a vector is from the mean, in steps of `scale`.
pub struct Rounded {
    pub scale: f32,
    pub bytes: Vec<i8>,
}

impl Ruler {
    /// From the vectors of the [`yardstick`].
    pub fn new(vectors: &[Vec<f32>]) -> Self {
        let mut mean = vec![0.0; vectors[0].len()];
        for vector in vectors {
            mean.iter_mut().zip(unit(vector)).for_each(|(mean, value)| *mean += value / vectors.len() as f32);
        }
        let ruler = Self { spread: 1.0, mean };
        let rounded: Vec<Rounded> = vectors.iter().map(|vector| ruler.round(vector)).collect();
        let pairs =
            rounded.iter().enumerate().flat_map(|(at, one)| rounded[..at].iter().map(move |other| (one, other)));
        let squares: Vec<f32> =
            pairs.map(|(one, other)| ruler.closeness(one, other.scale, &other.bytes).powi(2)).collect();
        Self { spread: (squares.iter().sum::<f32>() / squares.len() as f32).sqrt().max(LEAST_SPREAD), ..ruler }
    }

    /// Whether both measure the same model, as far as rounding lets that be told.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let alike = unit(&self.mean).zip(unit(&other.mean)).map(|(a, b)| a * b);
        self.mean.len() == other.mean.len() && alike.sum::<f32>() > 0.99
    }

    /// An empty vector stands for a text that the model refused, and is as close as NaN to any other.
    pub fn round(&self, vector: &[f32]) -> Rounded {
        if vector.is_empty() {
            return Rounded { scale: f32::NAN, bytes: vec![0; self.mean.len()] };
        }
        let centred: Vec<f32> = unit(vector).zip(&self.mean).map(|(value, mean)| value - mean).collect();
        let largest = centred.iter().fold(f32::EPSILON, |largest: f32, value| largest.max(value.abs()));
        let bytes: Vec<i8> = centred.iter().map(|value| (value / largest * 127.0).round() as i8).collect();
        Rounded { scale: largest / 127.0, bytes }
    }

    pub fn closeness(&self, one: &Rounded, scale: f32, bytes: &[i8]) -> f32 {
        (dot(&one.bytes, bytes) as f32 * one.scale * scale / self.spread).clamp(-FARTHEST, FARTHEST)
    }
}

fn unit(vector: &[f32]) -> impl Iterator<Item = f32> {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    vector.iter().map(move |value| value / length)
}

fn dot(one: &[i8], other: &[i8]) -> i32 {
    one.iter().zip(other).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}
