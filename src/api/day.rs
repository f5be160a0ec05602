//! The requests about the owner's day. They only read, and call no model.

use anyhow::Result;
use crab_model::Router;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::request::{Caller, Request};
use crate::diary::listing::{self, Listed};
use crate::notebook::Memory;
use crate::runtime::Runtime;

/// Both days are included.
#[derive(Serialize, Deserialize)]
pub struct GetAgenda(pub Date, pub Date);

#[derive(Serialize, Deserialize)]
pub struct Days {
    pub events: Vec<Listed>,
    pub remarks: Vec<String>,
    /// Both, in words.
    pub text: String,
    /// Every calendar is in it, if only from an old copy.
    pub is_whole: bool,
}

impl GetAgenda {
    async fn days(&self, memory: &Memory) -> Days {
        let (clock, agenda) = (&memory.store.clock, memory.diary.look_at(self.0, self.1).await);
        Days {
            events: agenda.entries.iter().map(|entry| listing::listed(clock, &agenda, entry)).collect(),
            remarks: listing::remarks(clock, &agenda, false),
            text: listing::text(clock, &agenda, (self.0, self.1), usize::MAX, false),
            is_whole: agenda.troubles.iter().all(|trouble| trouble.copied.is_some()),
        }
    }
}

impl Request for GetAgenda {
    type Answer = Days;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<Days> {
        Ok(self.days(&runtime.memory).await)
    }

    async fn read(&self, memory: &Memory, _: &Router) -> Result<Option<Days>> {
        Ok(Some(self.days(memory).await))
    }
}

#[derive(Serialize, Deserialize)]
pub struct GetBrief;

impl Request for GetBrief {
    type Answer = String;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<String> {
        Ok(crate::brief::gather(&runtime.memory).await.to_string())
    }

    async fn read(&self, memory: &Memory, _: &Router) -> Result<Option<String>> {
        Ok(Some(crate::brief::gather(memory).await.to_string()))
    }
}
