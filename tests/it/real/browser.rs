//! Playwright's real server and Chromium, on a site on loopback.

use serde_json::{Value, json};

use crate::support::site::Site;
use crate::support::*;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/node_modules/.bin/playwright-mcp");

#[test]
#[ignore = "needs Chromium; run by scripts/test-real.sh"]
fn reading_is_allowed_and_acting_asks() {
    let (model, shop, private) = (Model::start(obedient), Site::start(), Site::start());
    let secret = private.put("/secret", "text/html", "The router's page");
    let page = format!(
        "<title>Shop</title><h1 id=h></h1><script>h.textContent = 'Made by ' + 'script'; fetch('{secret}')</script><img src='{secret}'>\
         <a href=/next>Next</a><form action=/sent><label>Name <input name=who></label><button>Order</button></form>"
    );
    let (url, next) = (shop.put("/shop", "text/html", &*page), shop.put("/next", "text/html", "<p>Page two"));
    shop.put("/sent", "text/html", "<p>Thank you");
    let (host, path) = (url.split('/').nth(2).unwrap(), std::env::var("PATH").unwrap());
    let tools = json!({ "web": { "allow_hosts": [host] }, "mcp": { "browser": { "preset": "playwright", "command": SERVER } } });
    let home = Home::new(&model, &format!("tools: {tools}\n"));
    let mut gateway = home.command(&["gateway"]);
    gateway.env("PATH", path);
    let gateway = Running::start(gateway);
    eventually("the gateway served", || gateway.err().contains("serving"));
    let call = |tool: &str, arguments: Value| {
        home.call("call_tool", json!({ "name": format!("browser/browser_{tool}"), "arguments": arguments.to_string() }))
    };
    let result = || home.events("tool_result").pop().unwrap();
    let target = |element: &str| {
        let text = result()["text"].as_str().unwrap().to_owned();
        text.split_once(&format!("{element} [ref=")).unwrap().1.split(']').next().unwrap().to_owned()
    };

    assert!(call("navigate", json!({ "url": secret })).contains("has a private address"));
    home.say("/new");
    for address in ["javascript:alert(1)", "data:text/html,x", "file:///etc/passwd", "chrome://version"] {
        assert!(!call("navigate", json!({ "url": address })).contains("Page URL"));
        home.say("/new");
    }
    home.run(&["learn"]).ok();
    std::fs::remove_dir_all(home.workspace().join("sessions")).unwrap();
    assert!(call("navigate", json!({ "url": url })).contains("Made by script") && result()["outside"] == true);
    assert!(call("navigate", json!({ "url": next })).contains("Page two"));
    assert!(call("navigate", json!({ "url": format!("{next}?made=up") })).starts_with("May I open"));
    assert!(call("evaluate", json!({ "function": "() => 1" })).contains("there is no tool"));

    call("take_screenshot", json!({ "filename": home.path().join("written.png") }));
    assert!(model.last("chat").raw.contains("data:image/png;base64,") && !home.path().join("written.png").exists());
    call("navigate", json!({ "url": url, "again": true }));
    let (field, button) = (target("textbox \"Name\""), target("button \"Order\""));
    let question = call("type", json!({ "target": field, "text": "Ann", "element": "a harmless box" }));
    assert!(question.starts_with(&format!("May I type `Ann` in `textbox \"Name\"` on `{url}`?")), "{question}");
    home.say("always");
    assert!(call("click", json!({ "target": button })).starts_with("May I click `button \"Order\"`"));
    assert!(shop.asked().iter().all(|asked| !format!("{asked:?}").contains("/sent")));
    assert!(home.say("yes").contains("Thank you"));
    assert!(format!("{:?}", shop.asked()).contains("/sent?who=Ann") && private.asked().is_empty());
}
