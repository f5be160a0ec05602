//! MCP with the protocol's own reference server and client, which `npm install` puts in `tests/real`.

use std::process::Command;

use serde_json::json;

use crate::support::*;

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real");

pub fn node() -> String {
    String::from_utf8(Command::new("node").args(["-p", "process.execPath"]).output().unwrap().stdout)
        .unwrap()
        .trim()
        .into()
}

#[test]
#[ignore = "needs Node; run by scripts/test-real.sh"]
fn the_reference_server_is_used_over_stdio_and_http() {
    let (model, port) = (Model::start(obedient), free_port());
    let script = format!("{FOLDER}/node_modules/@modelcontextprotocol/server-everything/dist/index.js");
    let mut http = Command::new(node());
    http.args([&script, "streamableHttp"]).env_clear().env("PORT", port.to_string());
    let _http = Running::start(http);
    eventually("it listened", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    let servers = json!({ "near": { "command": node(), "args": [script] }, "far": { "url": format!("http://127.0.0.1:{port}/mcp") } });
    let home = Home::new(&model, &format!("tools: {{ mcp: {servers} }}"));
    let found = home.call("find_tool", json!({ "query": "echo" }));
    for tool in ["near/echo", "far/echo"] {
        assert!(found.contains(&format!("{tool}: ")), "{found}");
        home.say("/new");
        assert_eq!(home.call("call_tool", json!({ "name": tool, "arguments": "{\"message\": \"olá\"}" })), "Echo: olá");
    }
}

#[test]
#[ignore = "needs Node; run by scripts/test-real.sh"]
fn the_reference_client_searches_memory_and_proposes_a_note() {
    let home = Home::with_config("");
    home.run(&["memory", "add", "Ana is allergic to peanuts"]).ok();
    let calls = json!([{ "name": "search_memory", "arguments": { "query": "Ana" } }, { "name": "propose_note", "arguments": { "text": "Owns a canoe" } }]);
    let mut client = Command::new(node());
    client
        .arg(format!("{FOLDER}/mcp-client.js"))
        .arg(env!("CARGO_BIN_EXE_crab"))
        .arg(home.path())
        .arg(calls.to_string());
    let answers = Running::start(client).wait().json();
    assert_eq!(answers["tools"], json!(["search_memory", "propose_note"]));
    assert!(answers["results"][0][0]["text"].as_str().unwrap().ends_with("Ana is allergic to peanuts"));
    assert_eq!(answers["results"][1][0]["text"], "Waiting for review: Owns a canoe");
}
