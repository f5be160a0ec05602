//! How much each signal counts. `benches/recall.rs` shows what is lost without each.

use serde::{Deserialize, Serialize};

macro_rules! weights {
    ($($(#[$reason:meta])* $name:ident = $value:literal,)+) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub struct Weights { $($(#[$reason])* pub $name: f32,)+ }

        impl Default for Weights {
            fn default() -> Self {
                Self { $($name: $value,)+ }
            }
        }

        impl Weights {
            /// Each signal's name, and the weights without it.
            pub fn ablations() -> Vec<(&'static str, Self)> {
                vec![$((stringify!($name), Self { $name: 0.0, ..Self::default() })),+]
            }
        }
    };
}

weights! {
    /// BM25's k1.
    saturation = 1.0,
    /// BM25's b.
    length = 0.4,
    general_word = 0.4,
    date_word = 0.5,
    speaker_word = 0.1,
    label = 1.0,
    cue = 0.8,
    linked = 0.8,
    asked = 0.7,
    answer = 0.6,
    before = 0.2,
    after = 0.2,
    same_speaker = 0.15,
    reply = 0.1,
    session = 0.3,
    phrase = 0.2,
    speaker = 0.6,
    period = 1.5,
    wanted = 0.3,
    personal = 0.1,
    substance = 0.1,
    opening = 0.1,
    assistant = 0.3,
    note = 0.3,
}
