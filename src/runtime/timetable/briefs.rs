//! Briefs are put together beside the timetable, since a server or a model may take minutes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crab_model::Router;
use crab_store::mutex::lock;
use jiff::civil::Date;
use tokio::sync::oneshot::{self, error::TryRecvError};
use tokio_util::task::AbortOnDropHandle;

use crate::brief::{self, Brief};
use crate::notebook::Memory;
use crate::runtime::{Pause, Sessions};

pub struct Begun {
    _task: AbortOnDropHandle<()>,
    day: Date,
    brief: oneshot::Receiver<Brief>,
}

pub struct Briefs {
    pub memory: Arc<Memory>,
    pub router: Arc<Router>,
    pub sessions: Arc<Sessions>,
    pub pause: Arc<Pause>,
    /// By the ids of their runs. Nothing is logged until one is ready, so after a crash it is begun again.
    pub begun: Mutex<HashMap<String, Begun>>,
}

impl Briefs {
    /// The brief for this run, once it is ready. The first call begins it, and the timetable is woken when it is done.
    pub fn take(&self, id: &str) -> Option<Brief> {
        let (mut all, today) = (lock(&self.begun), self.memory.store.clock.today());
        // A laptop may have slept since it was begun.
        let begun =
            match all.remove(id).filter(|begun| begun.day == today).map(|mut begun| (begun.brief.try_recv(), begun)) {
                Some((Ok(brief), _)) => return Some(brief),
                Some((Err(TryRecvError::Empty), begun)) => begun,
                Some((Err(TryRecvError::Closed), _)) | None => self.begin(today),
            };
        all.insert(id.into(), begun);
        None
    }

    /// Drops the others. One that is held back would be out of date when it came, so it is begun again then.
    pub fn keep_only(&self, is_due: impl Fn(&str) -> bool) {
        lock(&self.begun).retain(|id, _| is_due(id));
    }

    /// Whether one has been begun and not yet taken.
    pub fn is_coming(&self) -> bool {
        !lock(&self.begun).is_empty()
    }

    fn begin(&self, day: Date) -> Begun {
        let (memory, router, sessions) = (self.memory.clone(), self.router.clone(), self.sessions.clone());
        let (pause, (made, brief)) = (self.pause.clone(), oneshot::channel());
        let task = tokio::spawn(async move {
            let work = async { brief::worded(brief::gather(&memory).await, &memory, &router).await };
            if let Ok(brief) = pause.guard(work).await {
                let _ = made.send(brief);
                sessions.settled.notify_one();
            }
        });
        Begun { _task: AbortOnDropHandle::new(task), day, brief }
    }
}
