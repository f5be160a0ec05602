//! crab's own code run inside the test, on a clock that the test moves.

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crab::api::{self, Client, Request};
use crab::runtime::{Listener, Update};
use crab_store::clock::Clock;
use crab_store::config::Config;
use tokio_util::sync::CancellationToken;

use super::{Home, eventually};

pub struct InProcess {
    pub clock: Clock,
    pub client: Client,
    pub runtime: tokio::runtime::Runtime,
}

#[derive(Default)]
struct Replies(Vec<String>);

#[async_trait::async_trait]
impl Listener for Replies {
    async fn hear(&mut self, update: Update) -> anyhow::Result<()> {
        if let Update::Reply(text)
        | Update::Answer(text)
        | Update::Unprompted(text)
        | Update::Progress(crab_model::Progress::Notice(text)) = update
        {
            self.0.push(text);
        }
        Ok(())
    }
}

impl InProcess {
    /// `time` is such as "2026-03-10T09:00:00Z".
    pub fn at(home: &Home, time: &str) -> Self {
        let mut home = crab_store::config::Home::open(home.path()).unwrap();
        home.program = env!("CARGO_BIN_EXE_crab").into();
        let config = Config::load(&home.config_path(), crab_channels::sections).unwrap();
        let clock = Clock::manual(time.parse().unwrap(), config.zone());
        let store = crab_store::Store::open(home, config, clock.clone()).unwrap();
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        let crab = Self { clock, client: Client::new(store, Arc::new(|_, _| ())).unwrap(), runtime };
        crab.date_reminders();
        crab
    }

    /// Files are dated by the real clock. Without this, a test would change once the real day passed its own.
    pub fn date_reminders(&self) {
        let latest = SystemTime::try_from(self.clock.now()).unwrap() - Duration::from_mins(1);
        let entries = walkdir::WalkDir::new(self.client.store.workspace.path("reminders")).into_iter().flatten();
        for file in entries.filter(|it| it.file_type().is_file()).flat_map(|it| File::open(it.path())) {
            if file.metadata().unwrap().modified().unwrap() > latest {
                file.set_modified(latest).unwrap();
            }
        }
    }

    /// What the request returns, and what the owner was told.
    pub fn ask<R: Request>(&self, request: R) -> anyhow::Result<(R::Answer, String)> {
        let mut replies = Replies::default();
        let value = self.runtime.block_on(self.client.ask(request, &mut replies, &CancellationToken::new()))?;
        Ok((value, replies.0.join("\n")))
    }

    #[track_caller]
    pub fn say(&self, text: &str) -> String {
        self.ask(api::Say(text.into())).unwrap().1
    }

    /// Ends the terminal's session, and learns it.
    #[track_caller]
    pub fn leave(&self) {
        let (learning, _) = self.ask(api::Leave).unwrap();
        assert_eq!(learning.remaining, 0, "{learning:?}");
    }

    pub fn pass_minutes(&self, minutes: u64) {
        self.clock.advance(Duration::from_mins(minutes));
    }

    /// Starts the gateway, which runs until this is dropped.
    pub fn serve(&self) {
        self.serve_on(self.runtime.block_on(async { crab_channels::configured(&self.client.store).unwrap() }));
    }

    pub fn serve_on(&self, channels: Vec<Arc<dyn crab_channels::Channel>>) {
        let client = self.client.clone();
        self.runtime.spawn(async move {
            api::serve(&client, channels, false, &CancellationToken::new()).await.unwrap();
        });
        eventually("the gateway served", || self.ask(api::GetStatus).unwrap().0.gateway_running);
    }
}
