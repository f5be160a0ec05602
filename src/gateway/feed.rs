//! Carries the progress of a turn, or of learning, to the commands that wait for it. Nothing here
//! is the only record of anything.

use std::sync::Mutex;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::core::lock;
use crate::model::Progress;

#[derive(Default)]
pub(super) struct Feed(Mutex<Vec<(String, UnboundedSender<Progress>)>>);

impl Feed {
    /// `subject` is a message's id or a session's.
    pub fn follow(&self, subject: &str) -> UnboundedReceiver<Progress> {
        let (sender, receiver) = unbounded_channel();
        let mut followers = lock(&self.0);
        followers.retain(|(_, sender)| !sender.is_closed());
        followers.push((subject.into(), sender));
        receiver
    }

    pub fn is_followed(&self, subject: &str) -> bool {
        lock(&self.0).iter().any(|(followed, sender)| followed == subject && !sender.is_closed())
    }

    pub fn tell(&self, subject: &str, progress: Progress) {
        let followers = lock(&self.0);
        let told =
            followers.iter().filter(|(followed, sender)| followed == subject && sender.send(progress.clone()).is_ok());
        if let (0, Progress::Notice(notice)) = (told.count(), &progress) {
            tracing::info!("{notice}");
        }
    }
}
