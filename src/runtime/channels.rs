//! The channels that run in this process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crab_channels::Channel;
use crab_store::mutex::lock;
use tokio::sync::Notify;

#[derive(Default)]
pub struct Channels {
    running: Mutex<BTreeMap<&'static str, Arc<dyn Channel>>>,
    /// Woken when a channel is added or a pairing code is made.
    pub changed: Notify,
}

impl Channels {
    pub fn add(&self, channel: Arc<dyn Channel>) {
        lock(&self.running).entry(channel.name()).or_insert(channel);
    }

    pub fn get(&self, name: &str) -> Option<Arc<dyn Channel>> {
        lock(&self.running).get(name).cloned()
    }

    /// Those that reach an owner who is away from this machine.
    pub fn remote(&self) -> Vec<Arc<dyn Channel>> {
        lock(&self.running).values().filter(|channel| channel.is_remote()).cloned().collect()
    }

    pub fn has_remote(&self, name: &str) -> bool {
        self.get(name).is_some_and(|channel| channel.is_remote())
    }
}
