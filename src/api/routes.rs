//! The path of each request.

use super::request::Routed;
use super::server::{Routes, take};
use super::{
    Amend, AskAsGuest, Attach, Attend, CatchUp, Check, DraftPlan, Forget, GetAgenda, GetBrief, GetStatus, Import, Keep,
    Learn, Leave, Mend, Pair, Ping, Poll, Reindex, Reopen, Review, Revoke, RewriteJournal, Save, Say, Search,
    SetPaused, StartErrand, SteerPlan, Talk, Undo,
};

macro_rules! routes {
    ($($path:literal => $request:ident,)+) => {
        $(impl Routed for $request {
            const PATH: &'static str = $path;
        })+

        pub fn all() -> Routes {
            Routes::new()$(.route($path, axum::routing::post(take::<$request>)))+
        }
    };
}

routes! {
    "/chat/say" => Say,
    "/chat/attach" => Attach,
    "/chat/poll" => Poll,
    "/talk" => Talk,
    "/talk/errand" => StartErrand,
    "/talk/attend" => Attend,
    "/learning/leave" => Leave,
    "/learning/catch-up" => CatchUp,
    "/learning/all" => Learn,
    "/learning/mend" => Mend,
    "/learning/reopen" => Reopen,
    "/memory/search" => Search,
    "/memory/save" => Save,
    "/memory/keep" => Keep,
    "/memory/amend" => Amend,
    "/memory/undo" => Undo,
    "/memory/review" => Review,
    "/memory/forget" => Forget,
    "/memory/rewrite-journal" => RewriteJournal,
    "/memory/reindex" => Reindex,
    "/memory/import" => Import,
    "/day/agenda" => GetAgenda,
    "/day/brief" => GetBrief,
    "/plans/draft" => DraftPlan,
    "/plans/steer" => SteerPlan,
    "/status" => GetStatus,
    "/ping" => Ping,
    "/check" => Check,
    "/pause" => SetPaused,
    "/revoke" => Revoke,
    "/guest" => AskAsGuest,
    "/pair" => Pair,
}
