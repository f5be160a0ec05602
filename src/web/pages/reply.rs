//! What a page is given, and what a form is answered with.

use std::sync::Arc;

use anyhow::Result;
use axum::http::StatusCode;
use crab_store::{Store, text};
use maud::Markup;
use serde::{Deserialize, Serialize};

use super::links;
use crate::api::{Amend, Amended, Request};
use crate::notebook::Memory;
use crate::web::fault::Fault;
use crate::web::site::Site;

pub struct Visit {
    pub site: Arc<Site>,
    /// The id of the browser's sign-in.
    pub pass: String,
}

impl Visit {
    pub fn store(&self) -> &Store {
        self.site.store()
    }

    /// With its index up to date.
    pub async fn memory(&self) -> Result<&Memory> {
        let memory = &self.site.client.memory;
        memory.current_index().await.map(|_| &**memory)
    }

    pub async fn ask<R: Request>(&self, request: R) -> Result<R::Answer> {
        self.site.client.ask_quietly(request).await
    }

    pub async fn amend(&self, amend: Amend) -> Result<Done> {
        self.ask(amend).await.map(Done::from)
    }
}

#[derive(Deserialize)]
pub struct NoFields {}

/// Unless it says otherwise, the page is then loaded again where it is.
#[derive(Default, Serialize)]
pub struct Done {
    /// The receipt.
    pub said: Option<String>,
    /// Where to post, and what, to take it back.
    pub undo: Option<(&'static str, String)>,
    pub go: Option<String>,
    /// Fills the element that the form names.
    pub html: Option<String>,
}

impl From<String> for Done {
    fn from(receipt: String) -> Self {
        Self { said: Some(receipt), ..Self::default() }
    }
}

impl From<Markup> for Done {
    fn from(markup: Markup) -> Self {
        Self { html: Some(markup.0), ..Self::default() }
    }
}

impl From<Amended> for Done {
    fn from(Amended { receipt, run, .. }: Amended) -> Self {
        Self { undo: run.map(|run| ("/undo", links::query(&[("id", &run)]))), ..receipt.into() }
    }
}

pub fn failure(error: anyhow::Error) -> (StatusCode, String) {
    let Fault(status, cause) = Fault::of(error, StatusCode::UNPROCESSABLE_ENTITY);
    (status, text::capitalised(&cause))
}
