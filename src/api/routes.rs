//! The path of each request.

use super::request::Routed;
use super::server::{Routes, take};
use super::{
    AskAsGuest, Attach, CatchUp, Check, Forget, GetAgenda, GetBrief, GetStatus, Import, Keep, Learn, Leave, Mend, Pair,
    Ping, Poll, Reindex, Reopen, Review, Revoke, RewriteJournal, Save, Say, Search, SetPaused, Undo,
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
    "/learning/leave" => Leave,
    "/learning/catch-up" => CatchUp,
    "/learning/all" => Learn,
    "/learning/mend" => Mend,
    "/learning/reopen" => Reopen,
    "/memory/search" => Search,
    "/memory/save" => Save,
    "/memory/keep" => Keep,
    "/memory/undo" => Undo,
    "/memory/review" => Review,
    "/memory/forget" => Forget,
    "/memory/rewrite-journal" => RewriteJournal,
    "/memory/reindex" => Reindex,
    "/memory/import" => Import,
    "/day/agenda" => GetAgenda,
    "/day/brief" => GetBrief,
    "/status" => GetStatus,
    "/ping" => Ping,
    "/check" => Check,
    "/pause" => SetPaused,
    "/revoke" => Revoke,
    "/guest" => AskAsGuest,
    "/pair" => Pair,
}
