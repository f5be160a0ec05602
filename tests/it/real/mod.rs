//! Tests that need a real server, the network or a real model.

mod agents;
mod browser;
mod builtin;
mod calendar;
mod llama_cpp;
mod llama_server;
mod mailbox;
mod mcp;
mod meaning;
mod nostr;
mod ollama;
mod speech;
mod web;
