//! Carries the progress of a turn, or of learning, to the commands that wait for it. Nothing here
//! is the only record of anything.

use std::sync::Mutex;

use crab_model::Progress;
use crab_store::mutex::lock;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::listener::{Listener, Update};

#[derive(Default)]
pub struct Feed(Mutex<Vec<(String, UnboundedSender<Progress>)>>);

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

/// Does `work` while passing its progress on. A listener that is slow, or gone, does not hold it up.
pub async fn with_progress<T>(
    progress: &mut UnboundedReceiver<Progress>,
    listener: &mut dyn Listener,
    work: impl Future<Output = T>,
) -> T {
    let done = CancellationToken::new();
    let passing_on = async {
        loop {
            let next = tokio::select! {
                biased;
                Some(next) = progress.recv() => next,
                () = done.cancelled() => return,
            };
            let _ = listener.hear(Update::Progress(next)).await;
        }
    };
    let working = async {
        let _done = done.clone().drop_guard();
        work.await
    };
    tokio::join!(working, passing_on).0
}
