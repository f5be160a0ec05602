//! How long a provider may say nothing. Keep-alives count as nothing.

use std::time::Duration;

/// The longest silences that are borne.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Patience {
    /// Until the first piece of the answer or of its reasoning.
    pub first: Duration,
    /// From one piece to the next.
    pub next: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self { first: Duration::MAX, next: Duration::MAX }
    }
}

/// Where a model stands among those that may still be asked.
#[derive(Clone, Copy)]
pub struct Place {
    pub models_after: u32,
    /// The time that they may all spend in silence.
    pub time_left: Duration,
}

/// Why a model may be slow to speak.
#[derive(Clone, Copy, Default)]
pub struct Pace {
    /// The owner's `patience` for it.
    pub set: Option<Duration>,
    /// Some providers send nothing of the reasoning.
    pub thinks: bool,
    /// It may run on a CPU, which takes minutes to read a long prompt.
    pub is_nearby: bool,
}

impl Pace {
    /// `was_too_slow` says that the wait for a last model was not enough for it the time before.
    pub fn patience(self, place: Place, prompt_tokens: usize, was_too_slow: bool) -> Patience {
        let is_last = place.models_after == 0;
        let (seconds, tokens_a_second) = match (is_last, self.thinks) {
            (false, false) => (30, 200),
            (false, true) => (90, 200),
            (true, false) => (120, 15),
            (true, true) => (300, 15),
        };
        let usual = Duration::from_secs(seconds);
        let reading = Duration::from_secs(if self.is_nearby { prompt_tokens as u64 / tokens_a_second } else { 0 });
        let share = place.time_left / (place.models_after + 1);
        let (first, next) = match self.set {
            Some(set) => (set.min(place.time_left), set.min(place.time_left)),
            None if is_last && was_too_slow => (share, share),
            None => ((usual + reading).min(share), usual.min(share)),
        };
        Patience { first, next }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_model_and_a_slow_one_get_longer_within_the_time_left() {
        let hosted = Pace::default();
        let (thinker, local) = (Pace { thinks: true, ..hosted }, Pace { is_nearby: true, ..hosted });
        for (pace, models_after, tokens, was_too_slow, seconds) in [
            (hosted, 1, 3000, false, 30),
            (thinker, 1, 3000, false, 90),
            (thinker, 8, 3000, false, 50),
            (local, 1, 3000, true, 45),
            (hosted, 0, 3000, false, 120),
            (thinker, 0, 3000, false, 300),
            (local, 0, 3000, false, 320),
            (local, 0, 30_000, false, 450),
            (local, 0, 3000, true, 450),
            (Pace { set: Some(Duration::from_mins(5)), ..local }, 1, 3000, false, 300),
        ] {
            let place = Place { models_after, time_left: Duration::from_secs(450) };
            assert_eq!(pace.patience(place, tokens, was_too_slow).first.as_secs(), seconds);
        }
    }
}
