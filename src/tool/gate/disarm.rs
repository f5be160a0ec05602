//! Breaks the addresses that a model made up after it had read outside content. An app that previews one, or an
//! owner who taps it, would send off whatever the model put into it.

use std::cell::OnceCell;
use std::collections::HashSet;

use crab_store::Store;
use crab_store::session::{Conversation, Recipient, Session};
use crab_store::workspace::Workspace;

use super::Leads;
use super::address::{DOTS, IMAGE, UNSPACED, broken, flat, is_address, readings, rendered, without_controls};
use crate::tool::Catalog;

/// Some apps fetch each link for a preview, so a row of a page's links could spell something out. This many are
/// left as they are in all that one request leads to.
const MOST_PREVIEWED: usize = 5;

#[derive(Default)]
pub struct Disarmer<'a> {
    /// Whose addresses stay as they are. Its log is not to be held while this is used.
    source: Option<(&'a Workspace, &'a Catalog, &'a Session)>,
    leads: OnceCell<Leads>,
    /// A terminal makes no link of a bare name, so code keeps its dots.
    is_for_terminal: bool,
    is_previewed: bool,
    previewed: HashSet<String>,
    is_in_code: bool,
    /// The unfinished word of a stream.
    held: String,
}

impl<'a> Disarmer<'a> {
    /// For text that is sent to `to`. Without a channel, it may be shown anywhere.
    pub fn sending(store: &'a Store, catalog: &'a Catalog, session: &'a Session, to: &Recipient) -> Self {
        let kinds = store.config.channels.names.iter().filter_map(|name| crab_channels::kind(name));
        let mut previewing = kinds.filter(|kind| kind.links == crab_channels::Links::Previewed);
        let is_previewed = previewing.any(|kind| to.channel.as_deref().is_none_or(|name| name == kind.name));
        Self { source: Some((&store.workspace, catalog, session)), is_previewed, ..Self::default() }
    }

    /// For a session's answers. Nothing unless it has read outside content.
    pub fn answering(store: &'a Store, catalog: &'a Catalog, session: &'a Session) -> Option<Self> {
        let log = session.log();
        let to = log.errand().map_or_else(|| (&session.conversation).into(), |(_, errand)| errand.report_to.clone());
        let is_for_terminal = session.conversation == Conversation::terminal();
        log.has_read_outside().then(|| Self { is_for_terminal, ..Self::sending(store, catalog, session, &to) })
    }

    /// Whether a word holds a known address, with nothing before or after it that could become part of it.
    fn is_known(&mut self, word: &str) -> bool {
        let Some((workspace, catalog, session)) = self.source else { return false };
        let leads = self.leads.get_or_init(|| {
            let log = session.log();
            let leads = Leads::of(workspace, catalog, &log);
            self.previewed = leads.shown(&log);
            leads
        });
        let (before, ends) = readings(word);
        let Some(address) = ends.filter(|it| leads.knows(it)).last().filter(|_| !is_address(&format!("{before}x")))
        else {
            return false;
        };
        if self.is_previewed && !leads.is_given(address) && self.previewed.len() < MOST_PREVIEWED {
            self.previewed.insert(address.into());
        }
        !self.is_previewed || leads.is_given(address) || self.previewed.contains(address)
    }

    fn is_harmless(&mut self, word: &str, is_code: bool) -> bool {
        if (is_code && self.is_for_terminal && !word.contains("://")) || !is_address(word) || self.is_known(word) {
            return true;
        }
        word.split_once("](").is_some_and(|(label, target)| {
            (!is_address(&format!("{label}x")) || self.is_known(label)) && self.is_known(target)
        })
    }

    fn words(&mut self, text: &str) -> String {
        let mut safe = String::new();
        for piece in text.split_inclusive(char::is_whitespace) {
            let word = piece.trim_end();
            let ticks = word.split(|it| it != '`').filter(|run| !run.is_empty()).count();
            let is_code = self.is_in_code || ticks > 0;
            self.is_in_code ^= ticks % 2 == 1;
            let spaced = UNSPACED.replace_all(word, "$1 $2");
            let spaced = if is_code && self.is_for_terminal {
                spaced
            } else {
                IMAGE.replace_all(&spaced, "$1[").into_owned().into()
            };
            let parts = spaced.split(' ').map(|it| if self.is_harmless(it, is_code) { it.into() } else { broken(it) });
            safe += &parts.collect::<Vec<String>>().join(" ");
            safe += piece.strip_prefix(word).unwrap_or_default();
        }
        safe
    }

    /// Markup may join words into an address that none of them is. An app may render a channel's text once more.
    fn is_joined(&mut self, markdown: &str) -> bool {
        let (once, targets, loads) = rendered(markdown);
        let (twice, more_targets, _) = rendered(&once);
        let words = once.split_whitespace().chain(twice.split_whitespace());
        let mut all = words.chain(targets.iter().chain(&more_targets).map(String::as_str));
        let is_code = self.is_for_terminal;
        !all.all(|word| self.is_harmless(word, is_code)) || (loads && !is_code)
    }

    /// A whole text in Markdown.
    pub fn text(&mut self, markdown: &str) -> String {
        self.restart();
        let safe = self.words(&without_controls(markdown));
        if !self.is_joined(&safe) {
            return safe;
        }
        // What is not markup cannot join anything, as long as nothing makes markup of it again.
        self.words(&flat(&safe).replace('&', "⅋"))
    }

    /// A text whose markup must stay, since it keeps a model's words from being read as markup.
    pub fn literal(&mut self, markdown: &str) -> String {
        let safe = self.words(markdown);
        if self.is_joined(&safe) { safe.replace(DOTS, "·").replace(':', "∶") } else { safe }
    }

    /// Whether a text holds an address that was made up.
    pub fn finds_any(&mut self, text: &str) -> bool {
        !without_controls(text).split_whitespace().all(|word| self.is_harmless(word, false))
    }

    /// A few words that will stand among others, such as a list's item.
    pub fn phrase(&mut self, words: &str) -> String {
        self.words(&flat(&without_controls(words)))
    }

    /// The words that `more` of a streamed text completes.
    pub fn stream(&mut self, more: &str) -> String {
        let more = without_controls(more);
        let unfinished = more.rsplit(char::is_whitespace).next().unwrap_or_default();
        let finished = more.strip_suffix(unfinished).unwrap_or_default();
        if finished.is_empty() {
            self.held += unfinished;
            return String::new();
        }
        let whole = std::mem::replace(&mut self.held, unfinished.into()) + finished;
        let safe = self.words(&whole);
        // A draft is rendered before its end is known.
        if self.is_for_terminal { safe } else { flat(&safe) }
    }

    pub fn restart(&mut self) {
        self.held.clear();
        self.is_in_code = false;
    }
}
