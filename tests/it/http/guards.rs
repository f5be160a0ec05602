//! What a request must pass.

use std::io::{Read, Write};

use serde_json::json;

use crate::support::page::{self, *};
use crate::support::*;

fn served(web: &str) -> (Model, Home, Visitor) {
    let model = Model::start(obedient);
    let home = page::home(&model, web, "tools: { web: { allow_hosts: [127.0.0.1, localhost] } }\n");
    let visitor = Visitor::of(&home);
    (model, home, visitor)
}

fn new_link(home: &Home, visitor: &Visitor) -> String {
    home.run(&["web", "--no-open"]).ok().out.trim().replace(&visitor.url, "")
}

#[test]
fn every_route_needs_its_own_sign_in() {
    let (_model, home, visitor) = served("");
    let routes = regex::Regex::new(r#"route\(\s*"([^"]+)""#).unwrap();
    let routes =
        routes.captures_iter(include_str!("../../../src/web/routes.rs")).map(|it| it[1].replace(['{', '}', '*'], ""));
    let routes: Vec<String> = routes.chain(["/nothing".into()]).collect();
    assert!(routes.len() > 40);
    let bearer = format!("Bearer {TOKEN}");
    for path in &routes {
        // The token opens no page, and the cookie no API.
        let is_for_programs = path.starts_with("/v1") || path.starts_with("/hooks");
        let other = if is_for_programs { ("cookie", &*visitor.cookie) } else { ("authorization", &*bearer) };
        let methods: &[&str] = if path == "/sign-in" {
            &["GET"]
        } else if is_for_programs {
            &["POST"]
        } else {
            &["GET", "POST"]
        };
        for method in methods {
            assert_eq!(visitor.bare(method, path, &[other], "").status, 401, "{method} {path}");
        }
    }
    assert!(home.files("sessions").is_empty());
}

#[test]
fn a_link_works_once_and_its_cookie_until_it_is_revoked() {
    let (_model, home, visitor) = served("");
    let link = new_link(&home, &visitor);
    visitor.bare("HEAD", &link, &[], "").is(401);
    let given = visitor.bare("GET", &link, &[], "").is(303).header("set-cookie").to_owned();
    assert!(given.contains("HttpOnly") && given.contains("SameSite=Strict") && !given.contains("Secure"), "{given}");
    assert!(visitor.bare("GET", &link, &[], "").is(401).text.contains("has been used"));
    let (cookie, unused) = (given.split(';').next().unwrap(), new_link(&home, &visitor));
    let ((name, secret), code) = (cookie.split_once('=').unwrap(), unused.split_once('=').unwrap().1);
    assert!(home.places_holding(secret).is_empty() && home.places_holding(code).is_empty());
    visitor.bare("GET", "/", &[("cookie", &format!("{name}={code}"))], "").is(401);
    visitor.bare("GET", &format!("/sign-in?code={secret}"), &[], "").is(401);

    let second = || visitor.bare("GET", "/", &[("cookie", &format!("other=1; {cookie}"))], "").status;
    let mut stream = visitor.open("GET", "/chat/events", &[("cookie", cookie)], "");
    assert_eq!(second(), 200);
    let newest = visitor.get("/status").attribute("form[action='/sign-out'] input", "value");
    visitor.post("/sign-out", &[("id", &newest)]).is(200);
    assert_eq!(second(), 401);
    visitor.read(&mut stream, None);
    visitor.get("/").is(200);
    assert_eq!(home.run(&["web", "--sign-out"]).ok().out, "Signed out 1 browser.\n");
    visitor.get("/").is(401);
    visitor.bare("GET", &unused, &[], "").is(401);
}

#[test]
fn links_and_cookies_expire_and_a_browsers_own_link_is_for_crabs_user() {
    use crab::web::{PassKind, Passes};
    let home = Home::with_config("");
    let crab = InProcess::at(&home, "2027-01-04T10:00:00Z");
    let passes = Passes(&crab.client.store);
    let code =
        |kind| passes.link(&"http://localhost".parse().unwrap(), kind).unwrap().split_once('=').unwrap().1.to_owned();
    let (late, own) = (code(PassKind::Link), code(PassKind::OwnLink));
    assert!(passes.redeem(&own, || false, "").unwrap().is_none());
    let cookie = passes.redeem(&own, || true, "").unwrap().unwrap();
    crab.pass_minutes(10);
    assert!(passes.redeem(&late, || true, "").unwrap().is_none() && passes.admit(&cookie).is_some());
    crab.pass_minutes(30 * 24 * 60);
    assert!(passes.admit(&cookie).is_none());
}

#[test]
fn only_crabs_own_names_are_answered() {
    let (_model, home, visitor) = served("  hosts: [Crab.LAN]\n");
    let bearer = format!("Bearer {TOKEN}");
    let hosts = [
        ("localhost:1", 200),
        ("[::1]", 200),
        ("crab.lan:443", 200),
        ("evil.example", 403),
        ("127.0.0.1.evil.example", 403),
        ("localhost.evil.example:7420", 403),
        ("evil.example@localhost", 403),
        ("0.0.0.0", 403),
        ("", 403),
    ];
    for (host, status) in hosts {
        assert_eq!(
            visitor.bare("GET", "/", &[("host", host), ("cookie", &visitor.cookie)], "").status,
            status,
            "{host}"
        );
        let headers = [("host", host), ("authorization", &bearer)];
        assert_eq!(visitor.bare("GET", "/v1/models", &headers, "").status, status, "{host}");
    }
    let link = new_link(&home, &visitor);
    visitor.bare("GET", &link, &[("host", "evil.example")], "").is(403);
    let proxied = visitor.bare("GET", &link, &[("host", "crab.lan"), ("x-forwarded-proto", "https")], "");
    assert!(proxied.is(303).header("set-cookie").contains("Secure"));
}

#[test]
fn another_site_can_only_link_to_the_page() {
    let (_model, home, visitor) = served("");
    let cookie = ("cookie", &*visitor.cookie);
    let others = [
        ("origin", "https://evil.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ];
    for other in others {
        visitor.bare("POST", "/memory/add", &[cookie, other], "text=Planted").is(403);
        visitor.bare("GET", "/chat/events", &[cookie, other], "").is(403);
    }
    let preflight = visitor.bare("OPTIONS", "/v1/chat/completions", &[others[0]], "").is(403);
    assert_eq!(preflight.header("access-control-allow-origin"), "");
    assert!(home.files("memory").is_empty());
    visitor.bare("GET", "/", &[cookie, others[3], ("sec-fetch-dest", "iframe")], "").is(403);
    visitor.bare("GET", "/", &[cookie, others[3], ("sec-fetch-dest", "document")], "").is(200);
    visitor
        .bare("POST", "/memory/add", &[cookie, ("origin", &visitor.url), ("sec-fetch-site", "same-origin")], "text=Own")
        .is(200);
    for got in [visitor.get("/"), visitor.bare("GET", "/", &[], ""), preflight] {
        let policy = got.header("content-security-policy");
        assert!(
            policy.starts_with("default-src 'none'; script-src 'self';") && policy.contains("frame-ancestors 'none'")
        );
        assert!(!policy.contains("unsafe") && got.header("cache-control") == "no-store");
    }
}

#[test]
fn notes_messages_and_file_names_stay_text() {
    let (model, home, visitor) = served("");
    let nasty = "<script>x()</script><img src=x onerror=x()> ![p](http://127.0.0.1:1/p.png) [l](javascript:x()) \"'><b id=made>";
    model.script(move |_| {
        Answer::text(format!(
            "{nasty}\n\n- {nasty}\n\n| a |\n|-|\n| {nasty} |\n\n```\n{nasty}\n```\nhttp://a.example/\"onclick=\"x()"
        ))
    });
    let name = "\"><b id=made>'";
    home.write(
        &format!("memory/tasks/{name}.md"),
        format!("---\nquote: {}\ntags: [\"<b id=made>\"]\n---\n{nasty} [[{name}]]", json!(nasty)),
    );
    home.write(&format!("people/{name}.md"), nasty);
    home.write(&format!("lists/{name}.md"), format!("- [ ] {nasty}"));
    home.write(&format!("reminders/{name}.md"), format!("---\nat: 2099-01-01T09:00\n---\n</textarea>{nasty}"));
    home.write("journal/2020-01-01.md", format!("## {nasty}\n{nasty}"));
    let file =
        json!({ "name": "<b id=made>\r\nX: y.html", "data": "data:text/html;base64,PHNjcmlwdD54KCk8L3NjcmlwdD5oaQ==" });
    visitor.send(json!({ "id": "a", "text": nasty, "files": [file] })).is(204);
    let chat = visitor.say(&home, "again");
    let query = |fields: &[(&str, &str)]| serde_urlencoded::to_string(fields).unwrap();
    let note = query(&[("path", &format!("memory/tasks/{name}.md"))]);
    let pages = [
        "/".into(),
        "/sessions".into(),
        "/memory".into(),
        format!("/memory?{}", query(&[("q", nasty), ("person", name)])),
        format!("/note?{note}"),
        format!("/note/edit?{note}"),
        "/today".into(),
        "/journal".into(),
    ];
    for path in pages {
        let got = visitor.get(&path).is(200);
        let made = "main script, #made, [onerror], [onclick], img:not([src^='/assets/']), [href^='javascript']";
        assert!(got.text.contains("&lt;script&gt;") && got.texts(made).is_empty(), "{path}: {}", got.text);
    }
    let download = visitor.get(&chat.attribute("a.file", "href")).is(200);
    assert_eq!(
        (download.header("content-type"), &*download.text),
        ("application/octet-stream", "<script>x()</script>hi")
    );
    assert!(download.header("content-disposition").starts_with("attachment; filename*=UTF-8''%28b%20id"));
}

#[test]
fn no_address_leads_out_of_the_notes_and_files() {
    let (_model, home, visitor) = served("");
    std::fs::write(home.path().join("secrets/key.md"), "CANARY").unwrap();
    std::os::unix::fs::symlink(home.path().join("secrets/key.md"), home.workspace().join("files/link")).unwrap();
    home.write("memory/.trash/Old.md", "CANARY");
    let whole = home.path().join("secrets/key.md").display().to_string();
    for path in [
        "../secrets/key.md",
        "memory/../../secrets/key.md",
        "files/../../secrets/key.md",
        &whole,
        "files/link",
        "memory/.trash/Old.md",
    ] {
        for route in ["/note", "/note/edit", "/file", "/list"] {
            assert!(!visitor.get(&format!("{route}?path={path}")).is(404).text.contains("CANARY"));
        }
        visitor.post("/note/pin", &[("path", path), ("pinned", "true")]).is(422);
    }
    visitor.get("/session?id=../../state/format").is(404);
}

#[test]
fn bodies_and_rates_past_their_limits_are_refused() {
    let (model, home, visitor) = served("  hooks: { door: { secret: file:secrets/hook, prompt: Tell me } }\n");
    // None of these bodies is ever sent.
    for (path, length) in [
        ("/chat/send", 33 << 20),
        ("/v1/chat/completions", 33 << 20),
        ("/memory/add", 5 << 20),
        ("/hooks/door", 257 << 10),
    ] {
        let mut stream = std::net::TcpStream::connect(visitor.url.trim_start_matches("http://")).unwrap();
        let proof = format!("Cookie: {}\r\nAuthorization: Bearer {TOKEN}", visitor.cookie);
        write!(stream, "POST {path} HTTP/1.1\r\nHost: localhost\r\n{proof}\r\nContent-Length: {length}\r\n\r\n")
            .unwrap();
        let mut start = [0; 12];
        stream.read_exact(&mut start).unwrap();
        assert_eq!(&start, b"HTTP/1.1 413", "{path}");
    }
    assert!(visitor.send(json!({ "id": "a", "text": "a".repeat(257 << 10) })).is(400).text.contains("256 KiB"));
    assert!(home.files("sessions").is_empty() && model.all().is_empty());

    let with = |token: &str| visitor.bare("GET", "/v1/models", &[("authorization", &format!("Bearer {token}"))], "");
    assert!((0..200).any(|_| with("wrong").status == 429));
    // A stranger's guesses lock nobody out.
    with(TOKEN).is(200);
    let limited = (0..600).map(|_| with(TOKEN)).find(|got| got.status == 429).unwrap();
    assert_eq!(limited.header("retry-after"), "60");
    visitor.get("/").is(200);
}

#[test]
fn a_secret_that_could_be_guessed_stops_working_while_someone_guesses() {
    let home = page::home(&Model::start(usual), "", "");
    std::fs::write(home.path().join("secrets/api"), "hunter2").unwrap();
    let visitor = Visitor::of(&home);
    let with =
        |token: &str| visitor.bare("GET", "/v1/models", &[("authorization", &format!("bearer {token}"))], "").status;
    assert_eq!(with("hunter2"), 200);
    assert!((0..200).any(|_| with("hunter3") == 429 && with("hunter2") == 429));
}

#[test]
fn crabs_own_tools_cannot_use_the_port() {
    let (_model, home, visitor) = served("");
    let (link, site) = (new_link(&home, &visitor), site::Site::start());
    let own = format!("{}{link}", visitor.url);
    for url in [own.clone(), own.replace("127.0.0.1", "localhost"), site.put("/go", "redirect", own.clone())] {
        assert!(home.call("web_fetch", json!({ "url": url })).contains("crab's own page"), "{url}");
        home.say("/new");
    }
    assert_eq!(home.call("web_fetch", json!({ "url": site.put("/a", "text/plain", "Opened") })), "Opened");
    if cfg!(target_os = "linux") {
        let port = visitor.url.rsplit(':').next().unwrap();
        let said = home.call("exec", json!({ "command": format!("bash -c 'echo > /dev/tcp/127.0.0.1/{port}'") }));
        assert!(said.contains("not permitted"), "{said}");
    }
    visitor.bare("GET", &link, &[], "").is(303);
}
