//! The runtime's parts, and what each is given.

use std::sync::Arc;

use anyhow::Result;
use crab_model::Router;
use crab_store::Store;

use super::logged::READERS;
use super::plans::Plans;
use super::terminal::Terminal;
use super::timetable::{Briefs, Heartbeat, Reminders, Timetable};
use super::turns::Turns;
use super::work::Wishes;
use super::{
    Channels, Errands, Feed, HeldLedger, Inbox, Keeper, Lanes, Learner, Outbox, Pause, Questions, Serving, Sessions,
    Status,
};
use crate::notebook::Memory;
use crate::tool::Tools;

/// Only what stands above the parts is given this: the dispatcher, the slash commands and the API.
pub struct Runtime {
    pub store: Arc<Store>,
    pub memory: Arc<Memory>,
    pub router: Arc<Router>,
    pub tools: Arc<Tools>,
    pub serving: Arc<Serving>,
    pub sessions: Arc<Sessions>,
    pub pause: Arc<Pause>,
    pub feed: Arc<Feed>,
    pub lanes: Arc<Lanes>,
    pub terminal: Arc<Terminal>,
    pub channels: Arc<Channels>,
    pub ledger: Arc<HeldLedger>,
    pub inbox: Arc<Inbox>,
    pub outbox: Arc<Outbox>,
    pub keeper: Arc<Keeper>,
    pub questions: Arc<Questions>,
    pub errands: Arc<Errands>,
    pub plans: Arc<Plans>,
    pub turns: Turns,
    pub learner: Learner,
    pub timetable: Timetable,
    pub wishes: Wishes,
}

/// A part whose named fields are shared with other parts. The fields after the semicolon are its own state.
macro_rules! part {
    ($part:ident { $($shared:ident),+ $(; $($own:ident),+)? }) => {
        $part { $($shared: $shared.clone(),)+ $($($own: Default::default()),+)? }
    };
}

impl Runtime {
    pub fn open(memory: Arc<Memory>, router: Arc<Router>, sessions: Sessions, serving: Serving) -> Result<Arc<Self>> {
        let (store, sessions, serving) = (memory.store.clone(), Arc::new(sessions), Arc::new(serving));
        crate::schedule::end_overtaken_move(&store.workspace, &store.clock)?;
        let tools = Arc::new(Tools::new(serving.is_here()));
        let pause = Arc::new(Pause::read(store.clone(), tools.clone())?);
        let feed = Arc::new(Feed::default());
        let lanes = Arc::new(part!(Lanes { sessions; lanes }));
        let terminal = Arc::new(part!(Terminal { sessions, feed; queue, seat }));
        let channels = Arc::new(Channels::default());
        channels.add(terminal.clone());
        READERS.into_iter().for_each(|reader| channels.add(Arc::new(reader)));
        let ledger = Arc::new(part!(HeldLedger { store; ledger }));
        let outbox = Arc::new(part!(Outbox { store, sessions, serving, channels; faults }));
        let keeper = Arc::new(part!(Keeper { memory, sessions, lanes, ledger; learning }));
        let questions = Arc::new(part!(Questions { store, sessions, tools; settling }));
        let errands = Arc::new(part!(Errands { store, sessions, lanes, outbox, questions, tools; passing }));
        let plans = Arc::new(part!(Plans { store, memory, router, sessions, pause, outbox, errands; desk }));
        let briefs = Arc::new(part!(Briefs { memory, router, sessions, pause; begun }));
        let reminders = part!(Reminders { store, sessions, pause, ledger, outbox, errands, briefs });
        let heartbeat = part!(Heartbeat { store, sessions, pause, outbox, errands; last });
        Ok(Arc::new(Self {
            inbox: Arc::new(part!(Inbox { store, sessions, lanes; refusal })),
            turns: part!(Turns {
                memory,
                router,
                tools,
                serving,
                sessions,
                pause,
                feed,
                lanes,
                channels,
                keeper,
                questions,
                plans
            }),
            learner: part!(Learner { memory, router, sessions, pause, feed, keeper }),
            timetable: Timetable::new(memory.clone(), questions.clone(), plans.clone(), reminders, heartbeat),
            wishes: Wishes::default(),
            store,
            memory,
            router,
            tools,
            serving,
            sessions,
            pause,
            feed,
            lanes,
            terminal,
            channels,
            ledger,
            outbox,
            keeper,
            questions,
            errands,
            plans,
        }))
    }

    pub async fn status(&self) -> Result<Status> {
        Status::read(&self.memory, &self.router, self.serving.is_here().then_some((&self.inbox, &self.outbox))).await
    }
}
