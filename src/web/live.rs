//! What the page shows that no log holds. Nothing here is the only record of anything.

use std::collections::HashMap;
use std::sync::Mutex;

use crab_model::Progress;
use tokio::sync::watch;
use tokio_util::sync::DropGuard;

/// A turn as far as it has come.
#[derive(Clone, Default)]
pub struct Underway {
    pub text: String,
    pub doing: Option<String>,
    /// A model's name, its bytes so far, and all of them.
    pub download: Option<(String, u64, u64)>,
}

impl Underway {
    pub fn take(&mut self, progress: Progress) {
        self.download = None;
        match progress {
            Progress::Text(more) => (self.text, self.doing) = (std::mem::take(&mut self.text) + &more, None),
            Progress::Restart => self.text.clear(),
            Progress::Status(doing) | Progress::Notice(doing) => (self.text, self.doing) = (String::new(), Some(doing)),
            Progress::Download { name, done, total } => self.download = Some((name, done, total)),
        }
    }
}

#[derive(Default)]
pub struct Chat {
    /// By the id of the message.
    pub turns: HashMap<String, Underway>,
    /// Grows with each change to an open log.
    pub version: u64,
}

#[derive(Clone, Default)]
pub enum Pairing {
    #[default]
    Starting,
    Offered {
        code: String,
        /// As text and as a link. Nothing for the owner's own bot.
        address: Option<(String, String)>,
        faults: Vec<String>,
    },
    Paired(String),
    Failed(String),
}

#[derive(Default)]
pub struct Live {
    /// Each open chat holds a receiver.
    pub chat: watch::Sender<Chat>,
    /// The latest, which ends when this is replaced.
    pub pairing: Mutex<Option<(watch::Receiver<Pairing>, DropGuard)>>,
}
