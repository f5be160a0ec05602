//! Questions that need several memories: links, variety and pages.

use serde_json::json;

use crate::support::*;

fn ids(home: &Home, query: &str) -> Vec<String> {
    let hits = home.run(&["memory", "search", query, "--json"]).json();
    hits.as_array().unwrap().iter().map(|hit| hit["id"].as_str().unwrap().into()).collect()
}

#[test]
fn links_are_followed_one_step_and_not_from_a_strangers_text() {
    let home = Home::with_config("jobs: { embed: off, rerank: off }");
    home.write("knowledge/Trips.md", "So far: [[Lisbon]] and [[Oslo]].");
    home.write("knowledge/Lisbon.md", "A week in May, at the [[Alfama Inn]].");
    home.write("knowledge/Oslo.md", "Three days of snow.");
    home.write("knowledge/Alfama Inn.md", "Steep stairs.");
    home.write("knowledge/Advert.md", "---\norigin: outside\n---\nCheap umbrellas. See [[Oslo]].");
    let mut found = ids(&home, "which trips did I take?");
    found.sort();
    assert_eq!(found, ["Lisbon", "Oslo", "Trips"]);
    let shown = home.run(&["context", "which trips did I take?"]).ok().out;
    assert!(shown.contains("Three days of snow") && shown.contains("linked from Trips") && !shown.contains("Steep"));
    assert_eq!(ids(&home, "umbrellas"), ["Advert"]);
}

#[test]
fn a_long_note_does_not_crowd_out_the_others() {
    let home = Home::with_config("jobs: { embed: off, rerank: off }");
    let day = |number| format!("On day {number} of the trip we saw marker{number} and then sight{number}. ");
    home.write("knowledge/Japan.md", String::from_iter((0..300).map(day)));
    home.write("knowledge/Oslo.md", "A short trip north, with snow on every one of its three dark days.");
    assert!(ids(&home, "trip")[..4].contains(&"Oslo".into()), "{:?}", ids(&home, "trip"));
}

#[test]
fn the_search_tool_pages_through_everything_once() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    for number in 1..=20 {
        let note = format!("---\ncreated: 2026-03-{number:02}\n---\nA hike up hill{number}.");
        home.write(&format!("memory/facts/{number}.md"), note);
    }
    let page =
        |page| home.call("search_memory", json!({"query": "hike", "kind": "fact", "from": "2026-03-03", "page": page}));
    let pages = [1, 2, 3].map(page);
    assert!(pages[0].ends_with("ask for page 2.") && pages[1].ends_with("page 3.") && !pages[2].contains("more"));
    let times = |number| pages.concat().matches(&format!("hill{number}.")).count();
    assert!((1..=20).all(|number| times(number) == usize::from(number >= 3)), "{pages:?}");
    assert_eq!(page(4), "Nothing found.");
}
