//! Tests that need a real server, the network or a real model.

mod builtin;
mod email;
mod llama_cpp;
mod mail_servers;
mod mcp;
mod nostr;
mod ollama;
