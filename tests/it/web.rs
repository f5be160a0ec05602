//! `web_fetch`, `web_search` and `save_knowledge`.

use serde_json::json;

use crate::support::site::Site;
use crate::support::*;

#[test]
fn only_the_open_internet_is_public() {
    let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.9.9.9 169.254.169.254 172.16.0.1 172.31.255.255 192.0.0.8 \
                   192.168.1.1 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 \
                   64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1 fc00::1 fd00:ec2::254 fe80::1 ff02::1";
    let public = "1.1.1.1 100.128.0.1 172.32.0.1 ::ffff:8.8.8.8 64:ff9b::808:808 2606:4700::1111 2001:4860::1";
    for (addresses, is_public) in [(private, false), (public, true)] {
        for address in addresses.split(' ') {
            assert_eq!(crab::tool::web::is_public(address.parse().unwrap()), is_public, "{address}");
        }
    }
}

#[test]
fn a_private_address_is_refused_however_it_is_spelled_and_after_a_redirect() {
    let (model, site, private) = (Model::start(obedient), Site::start(), Site::start());
    let home = site.home(&model, "");
    let secret = private.put("/", "text/plain", "CANARY");
    let mut urls = ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"]
        .map(|host| secret.replace("127.0.0.1", host))
        .to_vec();
    urls.push(site.put("/out", "redirect", secret));
    let fetch = |url: &str| home.say(&format!("{url} {}", order("web_fetch", json!({ "url": url }))));
    for url in urls {
        assert!(fetch(&url).contains("has a private address"), "{url}");
    }
    assert!(private.asked().is_empty());
    assert!(fetch(&site.put("/file", "redirect", "file:///etc/passwd")).contains("only http and https"));
    assert!(fetch(&site.put("/loop", "redirect", "/loop")).contains("redirects more than"));
    assert!(fetch(&site.put("/big", "text/html", vec![b' '; 6 << 20])).contains("over the limit of 5 MiB"));
    assert!(fetch(&site.put("/zip", "application/zip", "PK")).contains("not a page or a document"));
    assert!(fetch(&site.put("/pdf", "application/pdf", "%PDF-1.4 torn")).contains("damaged"));
    assert_eq!(fetch(&site.put("/old", "text/plain; charset=ISO-8859-1", b"Set\xfabal".to_vec())), "Saw: Setúbal");
}

const PAGE: &str = "<html><head><title>Bee\u{e0041}keeping</title><style>.a, .b { display: none } @media print { .c { display: none } }</style>\
    </head><body><article><h2>Swarms</h2><p class=c>Catch a swarm in May. See <a href=/hives title=HIDDEN>the hives</a>.</p>\
    <p class=b>HIDDEN</p><p hidden>HIDDEN</p><p style='font-size: 0'>HIDDEN</p><p style='left:-9999px'>HIDDEN</p><!-- HIDDEN -->\
    <p style='opacity: 0.9; line-height: 0'>Wear a veil.</p><img alt=HIDDEN src=a.png><script>HIDDEN</script></article></body></html>";

#[test]
fn a_page_is_markdown_without_what_is_hidden() {
    let (model, site) = (Model::start(obedient), Site::start());
    let page = site.home(&model, "").call("web_fetch", json!({ "url": site.put("/bees", "text/html", PAGE) }));
    let link = format!("Catch a swarm in May. See [the hives]({}/hives).", site.url);
    assert!(page.starts_with("# Beekeeping\n") && page.contains(&link) && page.contains("Wear a veil."), "{page}");
    assert!(!page.contains("HIDDEN"), "{page}");
}

#[test]
fn each_engine_gives_titles_links_and_text() {
    let (model, site) = (Model::start(obedient), Site::start());
    let home = site.home(&model, "");
    std::fs::write(home.path().join("secrets/brave"), "brave-key-123").unwrap();
    let result = json!({ "title": "Bees &amp; hives", "url": "https://bees.example/a?b=c", "content": "All\nabout", "description": "<b>All</b> about" });
    site.put("/search", "application/json", json!({ "results": [result] }).to_string());
    site.put("/res/v1/web/search", "application/json", json!({ "web": { "results": [result] } }).to_string());
    let anchor = "<a class=result__a href='//duckduckgo.com/l/?uddg=https%3A%2F%2Fbees.example%2Fa%3Fb%3Dc&amp;rut=1'>Bees &amp; hives</a>";
    site.put("/html/", "text/html", format!("<div class='result result--ad'>{anchor}</div><div class=result>{anchor}<a class=result__snippet>All about</a></div>"));
    for (from, to) in [
        ("searxng", "searxng"),
        ("searxng", "brave, key: \"file:secrets/brave\""),
        ("brave, key: \"file:secrets/brave\"", "DuckDuckGo"),
    ] {
        home.reconfigure(from, to);
        let found = home.say(&format!(
            "a&b {0} {1}",
            to.len(),
            order("web_search", json!({ "query": format!("a&b {}", to.len()) }))
        ));
        assert_eq!(found, "Saw: Title: Bees & hives\nLink: https://bees.example/a?b=c\nText: All about", "{to}");
    }
    assert!(site.asked()[1].contains("?q=a%26b+") && site.asked()[1].contains("brave-key-123"));
    site.put("/html/", "text/html", "<p>Are you a robot?</p>");
    assert!(home.call("web_search", json!({ "query": "a" })).contains("suspects a robot"));
}

#[test]
fn a_saved_document_keeps_its_source_and_is_found_by_passage_only_on_purpose() {
    let (model, site) = (Model::start(obedient), Site::start());
    let (home, url) = (site.home(&model, ""), site.put("/bees", "text/html", PAGE));
    let save = format!("keep {url} {}", order("save_knowledge", json!({ "source": url })));
    assert_eq!(home.say(&save), "Saw: Saved knowledge/Beekeeping.md");
    assert!(home.say(&save).contains("Already saved"));
    assert!(home.read("knowledge/Beekeeping.md").contains(&format!("origin: outside\nsource: \"{url}\"")));
    let manual = home.path().join("Boiler manual.txt");
    std::fs::write(&manual, "Filler goes here. ".repeat(900) + "Bleed the radiators in October.").unwrap();
    home.run(&["memory", "save", manual.to_str().unwrap()]).ok();

    home.say("/new");
    home.say("when should I bleed the radiators?");
    assert!(!model.last("chat").raw.contains("October"));
    let found = home.call("search_memory", json!({ "query": "bleed radiators", "kind": "knowledge" }));
    assert!(found.contains("in October") && found.len() < 2000, "{found}");
}
