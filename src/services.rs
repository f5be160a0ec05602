//! What a process builds once.

use std::sync::Arc;

use anyhow::Result;
use crab_model::Router;
use crab_store::Store;
use crab_store::session::Log;

use crate::notebook::{Memory, Progress};

pub struct Services {
    pub store: Arc<Store>,
    pub memory: Arc<Memory>,
    pub router: Router,
    /// Open logs that no writer holds now, which need not be read again unless their files change.
    pub logs: std::sync::Mutex<Vec<Log>>,
}

impl Services {
    pub fn new(store: Store, on_reindex: Progress) -> Result<Self> {
        crate::schedule::follow_owner(&store.workspace, &store.clock)?;
        let store = Arc::new(store);
        Ok(Self {
            router: Router::new(&store.config, &store.home, &store.workspace, &store.clock, store.home.program.clone()),
            memory: Arc::new(Memory::open(store.clone(), on_reindex)?),
            logs: std::sync::Mutex::default(),
            store,
        })
    }
}
