//! Briefs are put together beside the timetable, since a server or a model may take minutes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crab_model::Router;
use crab_store::mutex::lock;
use futures_util::FutureExt;
use tokio_util::task::AbortOnDropHandle;

use crate::brief::{self, Brief};
use crate::notebook::Memory;
use crate::runtime::{Pause, Sessions};

enum Stage {
    UnderWay { _task: AbortOnDropHandle<()> },
    Ready(Brief),
}

pub struct Briefs {
    pub memory: Arc<Memory>,
    pub router: Arc<Router>,
    pub sessions: Arc<Sessions>,
    pub pause: Arc<Pause>,
    pub stages: Stages,
}

/// By the ids of their runs. Nothing is logged until one is ready, so after a crash it is begun again.
#[derive(Clone, Default)]
pub struct Stages(Arc<Mutex<HashMap<String, Stage>>>);

impl Briefs {
    /// The brief for this run, once it is ready. The first call begins it, and the timetable is woken when it is done.
    pub fn take(&self, id: &str) -> Option<Brief> {
        let mut stages = lock(&self.stages.0);
        let stage = match stages.remove(id) {
            Some(Stage::Ready(brief)) => return Some(brief),
            Some(under_way) => under_way,
            None => Stage::UnderWay { _task: AbortOnDropHandle::new(tokio::spawn(self.prepare(id.into()))) },
        };
        stages.insert(id.into(), stage);
        None
    }

    pub fn is_under_way(&self) -> bool {
        lock(&self.stages.0).values().any(|stage| matches!(stage, Stage::UnderWay { .. }))
    }

    fn prepare(&self, id: String) -> impl Future<Output = ()> + use<> {
        let (memory, router, sessions) = (self.memory.clone(), self.router.clone(), self.sessions.clone());
        let (pause, stages) = (self.pause.clone(), Arc::downgrade(&self.stages.0));
        async move {
            let work = async { brief::worded(brief::gather(&memory).await, &memory, &router).await };
            let made = std::panic::AssertUnwindSafe(pause.guard(work)).catch_unwind().await;
            let Some(stages) = stages.upgrade() else { return };
            match made {
                Ok(Ok(brief)) => {
                    lock(&stages).insert(id, Stage::Ready(brief));
                    sessions.settled.notify_one();
                }
                _ => drop(lock(&stages).remove(&id)),
            }
        }
    }
}
