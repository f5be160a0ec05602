//! The addresses and words of a session that no model made up, and so can hold nothing that one put there.

use std::collections::{HashMap, HashSet};

use crab_store::config::Job;
use crab_store::session::{Event, Leeway, Log, Parcel, Returned, Said, ToolCall};
use crab_store::text;
use crab_store::workspace::Workspace;
use unicode_segmentation::UnicodeSegmentation;
use url::Url;

use super::address::{CLOSING, addresses, is_address, parse};
use crate::tool::browser::menu;
use crate::tool::{Catalog, Links};

/// Which link is opened tells the page's author a little, and a row of them could spell something out.
const MOST_FOLLOWED: usize = 5;
/// Of those, a subagent takes this many with it.
const SUBAGENTS_SHARE: usize = 2;
const MOST_QUERY_MARKS: usize = 4;
/// Starts the lines of a search's result that hold an address from the engine.
pub const LINK: &str = "Link: ";

/// Two spellings of an address that differ in no more than this are one.
fn key(address: &str) -> &str {
    ["https://", "http://"]
        .iter()
        .find_map(|scheme| address.strip_prefix(scheme))
        .unwrap_or(address)
        .trim_end_matches('/')
}

/// The owner's words in a task that was written for the background.
fn owners_task(workspace: &Workspace, log: &Log) -> Option<String> {
    let (message, errand) = log.errand()?;
    match errand.job {
        _ if !errand.outside => Some(message.text.clone()),
        // What it reported before is marked, and rides in its task.
        Job::Heartbeat => workspace.read("HEARTBEAT.md").ok().flatten(),
        Job::Subagent => None,
        // The owner was shown every word of a marked job before it was set.
        _ => Some(message.text.clone()),
    }
}

/// The address that a call opens, if it opens one.
fn opened(catalog: &Catalog, call: &ToolCall) -> Option<Url> {
    let arguments = call.tool_arguments();
    let browsed = arguments["url"].as_str().filter(|_| menu::opens(call.tool()));
    parse(browsed.or_else(|| (catalog.get(call.tool())?.opens)(&arguments))?).ok()
}

#[derive(Default)]
struct Addresses(HashSet<String>);

impl Addresses {
    /// A server may repeat what it was `sent`, so a link to a host that is named there is not its own.
    fn add(&mut self, text: &str, sent: &str, own_host: Option<&str>) {
        for address in addresses(text) {
            let url = address.contains(['.', '/']).then(|| parse(address).ok()).flatten();
            let host = url.as_ref().and_then(Url::host_str);
            if host.is_some_and(|host| Some(host) != own_host && sent.contains(host)) {
                continue;
            }
            self.0.extend(
                [key(address)].into_iter().chain(url.iter().map(|url| key(url.as_str()))).chain(host).map(String::from),
            );
        }
    }

    fn has(&self, address: &str) -> bool {
        self.0.contains(key(address))
    }
}

pub struct Leads {
    /// By the owner, or by their search engine.
    given: Addresses,
    /// On a page, in a forwarded message, in a server's answer or in the owner's notes.
    seen: Addresses,
    /// The links that were followed for the request under way, in order.
    followed: Vec<Url>,
}

impl Leads {
    pub fn of(workspace: &Workspace, catalog: &Catalog, log: &Log) -> Self {
        let (mut given, mut seen) = (Addresses::default(), Addresses::default());
        let task = owners_task(workspace, log);
        for words in log.speech().filter(|said| said.is_owners()).map(|said| said.text).chain(task.as_deref()) {
            given.add(words, "", None);
        }
        let mut is_summarised = false;
        for event in log.events() {
            is_summarised |= matches!(event, Event::Compacted { .. });
            let read = match event {
                Event::Message(message) => message.outside.as_ref().unwrap_or(&message.leeway.text),
                Event::Turn { context, outside: false, .. } => context,
                Event::Prefix { system, .. } if !is_summarised => system,
                _ => continue,
            };
            // A reply may quote a question, which spells out what the model made up.
            if !read.contains("/approve ") {
                seen.add(read, "", None);
            }
        }
        let mut sent_to_servers = String::new();
        for Returned { call, result, .. } in Returned::all_in(log.entries()) {
            let (tool, sent) = (call.tool(), call.tool_arguments());
            if tool.contains('/') {
                sent_to_servers += &sent.to_string().to_lowercase();
            }
            match catalog.get(tool).map(|about| about.links).or(menu::opens(tool).then_some(Links::OnPage)) {
                _ if result.error => {}
                Some(Links::Found) => {
                    let links = result.text.lines().filter_map(|it| it.strip_prefix(LINK));
                    links.for_each(|it| given.add(it, "", None));
                    seen.add(&result.text, "", None);
                }
                Some(Links::OnPage) => {
                    let Some(url) = opened(catalog, call) else { continue };
                    seen.add(url.as_str(), "", None);
                    seen.add(&result.text, &url.as_str().to_lowercase(), url.host_str());
                }
                Some(Links::InNotes) if !result.outside => seen.add(&result.text, "", None),
                None if tool.contains('/') => seen.add(&result.text, &sent_to_servers, None),
                _ => {}
            }
        }
        let calls = Returned::all_in(log.request()).into_iter().filter(|it| it.is_marked && it.result.outside);
        let mut followed: Vec<Url> = calls.filter_map(|it| opened(catalog, it.call)).collect();
        followed.retain(|url| !given.has(url.as_str()) && seen.has(url.as_str()));
        // A long page is fetched again for each part.
        followed.dedup();
        Self { given, seen, followed }
    }

    pub fn is_given(&self, address: &str) -> bool {
        self.given.has(address)
    }

    pub fn knows(&self, address: &str) -> bool {
        self.given.has(address) || self.seen.has(address)
    }

    /// The links that the owner has been sent for the request under way, other than those that were given.
    pub fn shown(&self, log: &Log) -> HashSet<String> {
        let texts = log.request().iter().filter_map(|entry| match &entry.event {
            Event::Assistant(Said { text, .. })
            | Event::Notice { text, .. }
            | Event::Parcel { parcel: Parcel::Message { text, .. }, .. } => Some(text),
            _ => None,
        });
        let links = texts.flat_map(|text| addresses(text)).filter(|it| !it.ends_with(CLOSING) && is_address(it));
        links.filter(|it| self.seen.has(it) && !self.given.has(it)).map(String::from).collect()
    }

    fn links_left(&self, log: &Log) -> usize {
        let marked_subagent = log.errand().filter(|(_, errand)| errand.job == Job::Subagent && errand.outside);
        let handed_on = log.request().iter().map(|entry| match &entry.event {
            Event::Parcel { parcel: Parcel::Spawn { leeway, .. }, .. } => leeway.links,
            _ => 0,
        });
        let most = marked_subagent.map_or(MOST_FOLLOWED, |(task, _)| task.leeway.links);
        most.saturating_sub(self.followed.len() + handed_on.sum::<usize>())
    }

    pub fn may_open(&self, log: &Log, url: &Url) -> bool {
        let has_leave = || self.links_left(log) > 0 || self.followed.last() == Some(url);
        self.given.has(url.as_str()) || (self.seen.has(url.as_str()) && has_leave())
    }

    /// For a subagent with this marked task.
    pub fn leeway(&self, log: &Log, task: &str) -> Leeway {
        let said: HashSet<String> = words(log.current_words()).collect();
        let links = addresses(task).filter(|it| it.contains(['.', '/']) && self.knows(it)).map(String::from);
        let parts: Vec<String> = words(task).filter(|word| said.contains(word)).chain(links).collect();
        Leeway { text: parts.join(" "), links: self.links_left(log).min(SUBAGENTS_SHARE) }
    }
}

pub fn words(text: &str) -> impl Iterator<Item = String> + use<> {
    text::normalize(text).unicode_words().map(String::from).collect::<Vec<_>>().into_iter()
}

/// Whether a query holds only words of the owner's request, and words that the engine has been sent already.
pub fn is_owners_query(workspace: &Workspace, catalog: &Catalog, log: &Log, query: &str) -> bool {
    let mut said: HashSet<String> = words(log.current_words()).collect();
    said.extend(owners_task(workspace, log).iter().flat_map(|task| words(task)));
    said.extend(log.errand().iter().flat_map(|(task, _)| words(&task.leeway.text)));
    for Returned { call, result, .. } in Returned::all_in(log.entries()) {
        if catalog.get(call.tool()).is_some_and(|about| about.links == Links::Found) && result.outside {
            said.extend(words(call.tool_arguments()["query"].as_str().unwrap_or_default()));
        }
    }
    // Repeats and punctuation could spell something out.
    let mut uses: HashMap<String, usize> = HashMap::new();
    words(query).for_each(|word| *uses.entry(word).or_default() += 1);
    let query = text::normalize(query);
    let marks = query.split_word_bounds().filter(|part| *part != " " && part.unicode_words().next().is_none());
    let marks: String = marks.collect();
    marks.is_ascii()
        && marks.len() <= MOST_QUERY_MARKS
        && uses.iter().all(|(word, uses)| *uses <= 2 && said.contains(word))
}
