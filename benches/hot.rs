//! Writes `hot-code.txt`, the functions that everyday use runs: `scripts/bench.sh hot`.
//!
//! That script has crab run under Callgrind, which leaves a file for each process in the folder `PROFILES`.

mod support;

use std::collections::BTreeSet;

use regex::Regex;
use rustix::process::Signal;
use support::nostr::NIP17;
use support::*;

/// The functions that ran since the last call. A symbol's hash changes with any dependency, so it becomes `*`.
fn take_profiles() -> BTreeSet<String> {
    let (function, hash) = (Regex::new(r"^fn=([A-Za-z_][\w$.]*)").unwrap(), Regex::new("17h[0-9a-f]{16}E.*").unwrap());
    let mut names = BTreeSet::new();
    for file in std::fs::read_dir(std::env::var_os("PROFILES").expect("PROFILES is set")).unwrap().flatten() {
        let mut is_in_crab = false;
        for line in std::fs::read_to_string(file.path()).unwrap().lines() {
            // Callgrind names no object for the functions that are already laid out.
            let is_crab = |object: &str| object.ends_with("/crab") || object == "???";
            is_in_crab = line.strip_prefix("ob=").map_or(is_in_crab, is_crab);
            let name = function.captures(line).filter(|_| is_in_crab);
            names.extend(name.map(|name| hash.replace(&name[1], "17h*").into_owned()));
        }
        std::fs::remove_file(file.path()).unwrap();
    }
    assert!(!names.is_empty(), "the binary has no symbols");
    names
}

fn main() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    let mut listed = BTreeSet::new();
    let mut groups = Vec::new();
    let mut note = |what: &str| {
        let new: Vec<String> = take_profiles().into_iter().filter(|name| listed.insert(name.clone())).collect();
        println!("{what}: {} functions", new.len());
        groups.push(format!("# {what}\n{}\n", new.join("\n")));
    };

    ["hello", "hello again"].into_iter().for_each(|text| drop(home.say(text)));
    note("A short turn");

    home.write("memory/facts/Canoe.md", "---\ncreated: 2026-01-01\n---\nThe canoe is green.");
    home.say("What colour is the canoe that I bought in 2024?");
    note("Recall");

    let all = Channels::start(&model);
    all.phone.send(&all.relays[0], NIP17, "hello");
    all.telegram.say("hello");
    all.mail.say("hello");
    eventually("all were answered", || all.home.events("delivered").len() == 3);
    all.gateway.signal(Signal::TERM).ok();
    note("A gateway on all channels");

    let list = format!("# Written by `scripts/bench.sh hot`, and read by build.rs.\n{}", groups.join("\n"));
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/hot-code.txt"), list).unwrap();
}
