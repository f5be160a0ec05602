//! How much each signal counts. `benches/recall.rs` shows what is lost without each.

macro_rules! weights {
    ($($(#[$reason:meta])* $name:ident = $value:literal,)+) => {
        #[derive(Clone, Debug)]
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
    /// BM25's k1: a second occurrence of a word says less than the first.
    repetition = 0.7,
    /// BM25's b, against the mean length of an item's own class.
    length = 0.6,
    /// Between people a long message is news and a short one is a reaction, so length costs less.
    length_between_people = 0.2,
    /// "Make" and "think" say little, however rare they are in a small workspace.
    general_word = 0.5,
    /// "Mentorship" finds "mentor", and "adress" finds "address".
    other_form = 0.3,
    /// "My son" finds "Tomé".
    other_name = 0.8,
    /// A note's title, aliases and `about`.
    label = 1.0,
    /// A note's cues, tags and quote.
    cue = 0.8,
    /// Words that are neighbours in the question are neighbours in the item.
    phrase = 0.25,
    /// An answer leaves out the words of its question.
    answer = 0.6,
    /// A subject is named once and talked about for several messages.
    nearby = 0.2,
    /// A reply spells out what the owner's message was about.
    echo = 0.5,
    /// The assistant is wordy, so each of its words counts for this much.
    assistant_word = 0.3,
    /// The assistant mostly repeats or advises. It loses this share, unless its words are asked for.
    assistant = 0.4,
    /// The session as a whole is about the question.
    session = 0.3,
    /// People mostly tell of themselves. A second name in the question gets half.
    speaker = 1.0,
    /// It was said on, or speaks of, the days asked about.
    period = 1.5,
    /// "When" is answered by a date, and "how many" by a number.
    answer_type = 0.2,
    /// Someone chose to keep it.
    note = 0.3,
    /// A finished task loses this share.
    done = 0.3,
    /// An item that a good match links to, or that links to it, gets this share of its score.
    link = 0.5,
    /// A further passage of one note, or a repeat of an earlier result, loses this share.
    variety = 0.3,
    /// Each step of closeness multiplies a note's score by e to this power. A note says all that it means.
    close_note = 0.65,
    /// A message leans on those around it, so its vector tells less.
    close_message = 0.23,
    /// The same for each step below the usual closeness of a match: a shared word there is chance.
    distant = 0.45,
    /// Between people, a message shares in the closeness of the one that it answers.
    close_before = 0.35,
    /// A message shares in the closeness of its reply.
    close_after = 0.15,
    /// Between people a long message is news. Elsewhere it only has more pieces that may come close.
    close_length = 0.18,
    /// Vectors blur names and numbers, so an item with every word of the question gains this share.
    all_words = 0.8,
    /// Each step of the reranker's verdict multiplies a score by e to this power.
    verdict = 0.1,
}
