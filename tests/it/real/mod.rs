//! Tests that need a real server, the network or a real model.

mod builtin;
mod llama_cpp;
mod llama_server;
mod mcp;
mod meaning;
mod nostr;
mod ollama;
