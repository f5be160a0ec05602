//! Lines that are too long, wherever lines are read.

use super::{chat, import, line};
use crate::import_homes::{Old, holds};
use crate::support::*;

#[test]
fn a_piped_line_is_refused_before_it_ends_and_the_next_is_answered() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    let mut agent = home.start(&["agent"]);
    agent.type_in(&"x".repeat(3 << 20));
    eventually("it was refused", || agent.err().contains("the limit is 256 KiB"));
    agent.type_in("its end\nhello");
    let output = agent.wait().exits(1);
    assert_eq!((output.out.trim(), output.err.matches("limit").count()), ("Echo: hello", 1));
}

#[test]
fn the_mcp_server_refuses_a_long_line_and_goes_on() {
    let home = Home::with_config("");
    let mut server = home.start(&["mcp"]);
    let hello = r#"{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}"#;
    let request = |id, method, params: &str| {
        format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"{method}\",\"params\":{params}}}\n")
    };
    server.type_in(&request(1, "initialize", hello));
    server.type_in("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
    server.type_in(&request(2, "tools/call", &format!("\"{}\"", "x".repeat(17 << 20))));
    server.type_in(&request(3, "tools/list", "{}"));
    eventually("both were answered", || server.out().contains("-32600") && server.out().contains("search_memory"));
}

#[test]
fn an_import_names_a_long_line_and_goes_on_in_any_line_ending_and_in_utf16() {
    let (home, long) = (Home::with_config(""), "x".repeat(17 << 20));
    let told = import(&home, format!("\r\n\r{long}\r\n{}", chat()), &[]).1;
    holds(&told, &["FILE: line 3: it is over the limit of 16 MiB", "Imported 2 messages"]);
    let wide = format!("\u{feff}{}", line("3", "user", "Ĉu ĉi tiu?").trim());
    holds(&import(&home, wide.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &[]).1, &["1 message"]);

    let said = |role| format!("{{\"role\": \"{role}\", \"content\": \"Hi\", \"timestamp\": 1700000000}}\n");
    let old = Old::with(&[("sessions/a.jsonl", &format!("{}{long}\n{}", said("user"), said("assistant")))]);
    let output = home.run(&["import", "nanobot", old.path().to_str().unwrap()]).ok();
    holds(&output.err, &["sessions/a.jsonl line 2: it is over the limit"]);
    assert_eq!(home.events("assistant").last().unwrap()["outside"], true);
}
