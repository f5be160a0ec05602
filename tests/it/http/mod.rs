//! The page, the chat API and webhooks, on a port of the test's own. `real::web` has the browser.

mod api;
mod chat;
mod guards;
mod hooks;
mod memory;
mod serving;
mod today;
