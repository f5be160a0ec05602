//! MCP, as a client and as a server.

use serde_json::json;

use crate::support::site::Site;
use crate::support::*;

#[test]
fn fifty_tools_cost_the_first_request_nothing_and_are_found_on_demand() {
    let (model, site) = (Model::start(obedient), Site::start());
    let home = site.home(&model, "    gone: { command: /no/such/program }\n");
    for number in 0..40 {
        home.write(
            &format!("skills/skill-{number}/SKILL.md"),
            format!("---\ndescription: {}\n---\n", "Does things. ".repeat(70)),
        );
    }
    home.say("hello");
    assert!(model.last("chat").raw.len() <= 8000, "{}", model.last("chat").raw.len());
    println!("the first request has {} bytes", model.last("chat").raw.len());
    assert!(site.asked().is_empty());

    let found = home.call("find_tool", json!({ "query": "post a letter" }));
    assert!(
        found.contains("\ndesk/post: Post a letter\n{")
            && found.contains("desk/drawer.49")
            && found.contains("cannot start /no/such")
    );
    assert_eq!(
        home.call("call_tool", json!({ "name": "desk/post", "arguments": "{\"to\": 1}" })),
        "{\"to\":1} with None"
    );
    assert_eq!(model.all()[0].body["tools"], model.last("chat").body["tools"]);
    // Its answer was outside content, and a server's word that a tool only reads is not believed.
    assert!(home.call("desk/drawer.7", json!({})).starts_with("May I"));
    home.reconfigure("/mcp\" }", "/mcp\", allow: drawer.8 }");
    assert_eq!(home.call("desk/drawer.8", json!({})), "{} with None");
    home.say("/new");
    assert!(home.call("desk/shred", json!({})).contains("overwrite or delete"));
}

#[test]
fn one_crab_searches_anothers_memory_and_proposes_notes_over_stdio() {
    let (model, other) = (Model::start(obedient), Home::with_config(""));
    other.run(&["memory", "add", "Ana is allergic to peanuts"]).ok();
    let server = json!({
        "command": env!("CARGO_BIN_EXE_crab"), "args": ["mcp"], "env": { "CRAB_HOME": other.path() }, "allow": ["search_memory", "propose_note"],
    });
    let home = Home::new(&model, &format!("tools: {{ mcp: {{ other: {server} }} }}"));
    let gateway = home.gateway();
    assert!(home.call("other/search_memory", json!({ "query": "allergies" })).ends_with("Ana is allergic to peanuts"));
    assert_eq!(home.call("other/propose_note", json!({ "text": "Owns a canoe" })), "Waiting for review: Owns a canoe");
    assert_eq!(home.call("other/search_memory", json!({ "query": "canoe" })), "Nothing found.");
    assert!(home.call("other/propose_note", json!({})).contains("missing field `text`"));
    assert!(other.read("memory/facts/Owns a canoe.md").contains("status: proposed"));
    assert_eq!(other.run(&["audit", "--json"]).json()[0]["session"], "mcp");

    let servers = || {
        let is_server = |process: &std::fs::DirEntry| {
            let environment = std::fs::read(process.path().join("environ")).unwrap_or_default();
            String::from_utf8_lossy(&environment).contains(other.path().to_str().unwrap())
        };
        std::fs::read_dir("/proc").unwrap().flatten().filter(is_server).count()
    };
    assert_eq!(servers(), 1);
    gateway.signal(rustix::process::Signal::TERM).ok();
    eventually("the server ended", || servers() == 0);
}

#[test]
fn a_server_that_exits_at_the_probe_is_started_again_and_one_that_fails_is_quoted() {
    let model = Model::start(obedient);
    let probes = tempfile::NamedTempFile::new().unwrap();
    let old = r#"while read -r line; do
        id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
        case $line in
            *server/discover*) echo "unknown method" | tee -a "$0" >&2; exit 1 ;;
            *'"initialize"'*) result='{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"old","version":"1"}}' ;;
            *tools/list*) result='{"tools":[{"name":"ring","inputSchema":{"type":"object"}},{"name":"fall","inputSchema":{"type":"object"}}]}' ;;
            *'"ring"'*) result='{"content":[{"type":"text","text":"Ding"}]}' ;;
            *'"fall"'*) echo "the disk is full" >&2; exit 1 ;;
            *) continue ;;
        esac
        echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
    done"#;
    let servers = json!({
        "old": { "command": "/bin/sh", "args": ["-c", old, probes.path()], "allow": ["ring", "fall"] },
        "shy": { "command": "/bin/sh", "args": ["-c", "echo \"$CODE is not valid\" >&2"], "env": { "CODE": "file:secrets/code" } },
    });
    let home = Home::new(&model, &format!("tools: {{ mcp: {servers} }}"));
    std::fs::create_dir_all(home.path().join("secrets")).unwrap();
    std::fs::write(home.path().join("secrets/code"), "tangerine-turnip-77").unwrap();
    assert_eq!(home.call("old/ring", json!({})), "Ding");
    assert!(home.call("old/fall", json!({})).ends_with("It last wrote:\nthe disk is full"));
    let report = home.run(&["doctor"]).exits(1).out;
    assert!(report.contains("old offers 2 tools") && report.contains(" is not valid"), "{report}");
    assert!(!report.contains("tangerine") && !report.contains("unknown method"), "{report}");
    assert_eq!(std::fs::read_to_string(probes.path()).unwrap().lines().count(), 1);
}
