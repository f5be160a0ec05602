//! Time and memory at 10,000 and at 100,000 notes, with as many messages, or at 5,000 and 50,000 notes in a vault.
//!
//! `cargo bench --bench scale [-- [vault] [SIZE]]`
//!
//! The text is made up. Its words follow Zipf's law, and so do the queries', so most queries hold
//! a word that thousands of items share.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crab_recall::{Index, Query, Recall};
use crab_store::clock::Clock;
use crab_store::memory::{Draft, Kind};
use crab_store::session::Speaker;
use crab_store::vault::VaultPlace;
use crab_store::workspace::Workspace;
use jiff::tz::TimeZone;

const VOCABULARY: f64 = 50_000.0;
const SESSION_LENGTH: usize = 20;
const QUERIES: usize = 500;

struct Prose(fastrand::Rng);

impl Prose {
    fn word(&mut self) -> String {
        const SYLLABLES: [&str; 16] =
            ["ba", "ko", "mi", "tu", "ren", "dal", "pi", "vor", "sha", "lu", "gen", "fo", "zi", "nak", "wu", "cho"];
        // The commonest twenty ranks are the function words.
        let rank = (20.0 * (VOCABULARY / 20.0).powf(self.0.f64())) as usize;
        (0..4).map(|place| SYLLABLES[(rank >> (4 * place)) % 16]).collect()
    }

    fn sentence(&mut self, length: usize) -> String {
        let words = (0..length).map(|_| match self.0.usize(..20) {
            at @ 0..8 => ["the", "my", "is", "to", "and", "of", "I", "in"][at].into(),
            _ => self.word(),
        });
        words.collect::<Vec<_>>().join(" ")
    }

    fn text(&mut self, sentences: usize) -> String {
        (0..sentences).map(|_| self.sentence(14) + ". ").collect()
    }
}

fn fill(workspace: &Workspace, clock: &Clock, size: usize, prose: &mut Prose) -> Result<()> {
    let time = |number: usize| clock.now() - Duration::from_secs(1500 * (size - number) as u64);
    for number in 0..size {
        let mut note = Draft::new(Kind::Fact, &prose.text(1 + number % 2), clock.local(time(number)).date());
        (note.cues, note.quote) = ((0..4).map(|_| prose.word()).collect(), Some(prose.sentence(8)));
        std::fs::write(workspace.path(format!("memory/facts/{} {number}.md", note.title)), note.render())?;
    }
    let chats = (0..size / SESSION_LENGTH).map(|session| {
        let messages = (0..SESSION_LENGTH).map(|at| {
            let (speaker, sentences) = [(Speaker::Owner, 2), (Speaker::Assistant, 6)][at % 2];
            let time = time(session * SESSION_LENGTH + at);
            crab::import::Message {
                id: at.to_string(),
                time,
                speaker,
                name: None,
                text: prose.text(sentences),
                outside: false,
                pasted: None,
                logged: None,
            }
        });
        crab::import::Chat { name: session.to_string(), aliases: Vec::new(), messages: messages.collect() }
    });
    crab::import::store(workspace, chats.collect(), &Default::default(), clock)
}

/// Notes of about 250 words, with properties, three headings, links and now and then a task, a hundred to a folder.
fn fill_vault(root: &Path, size: usize, prose: &mut Prose) -> Result<()> {
    std::fs::create_dir_all(root.join(".obsidian"))?;
    std::fs::write(root.join(".obsidian/app.json"), r#"{"userIgnoreFilters": ["Archive/", "/draft/"]}"#)?;
    for number in 0..size {
        let (folder, [tag, link]) = (root.join(format!("Area {}", number / 100)), [prose.word(), prose.word()]);
        let mut note = format!("---\ntags: [{tag}]\nrelated: \"[[{link}]]\"\n---\n");
        for _ in 0..3 {
            note += &format!("## {}\n{}[[{}]]\n\n", prose.word(), prose.text(6), prose.word());
        }
        note.extend((number % 10 == 0).then(|| format!("- [ ] {} 📅 2027-03-01\n", prose.sentence(5))));
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join(format!("{} {number}.md", prose.word())), note)?;
    }
    Ok(())
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let start = Instant::now();
    work().map(|_| start.elapsed())
}

fn report(what: &str, mut times: Vec<Duration>) {
    times.sort();
    println!(
        "  {what:<28}median {:.1?}, 95th percentile {:.1?}",
        times[times.len() / 2],
        times[times.len() * 95 / 100]
    );
}

fn measure(size: usize, is_vault: bool) -> Result<()> {
    let (folder, clock, mut prose) =
        (tempfile::tempdir()?, Clock::system(TimeZone::UTC), Prose(fastrand::Rng::with_seed(1)));
    let (workspace, cache) = (Workspace::open(&folder.path().join("workspace"), "bench")?, folder.path().join("cache"));
    let (workspace, changing) = if is_vault {
        let root = folder.path().join("vault");
        fill_vault(&root, size, &mut prose)?;
        println!("{size} notes in a vault");
        (workspace.with_vault(VaultPlace::new(&root, folder.path(), &[])?), root.join("Changing.md"))
    } else {
        fill(&workspace, &clock, size, &mut prose)?;
        println!("{size} notes and {size} messages");
        (workspace, "memory/facts/Changing.md".into())
    };
    // Making the data took memory that the index does not.
    let _ = std::fs::write("/proc/self/clear_refs", "5");
    let search = |index: &Index, text: &str| {
        index.refresh(&|_, _| {})?;
        index.search(&Query { text: text.into(), ..Query::default() })
    };
    let open = || Index::open(&workspace, &cache, &clock);
    println!("  {:<28}{:.1?}", "full rebuild", timed(|| open()?.rebuild(&|_, _| {}))?);
    println!("  {:<28}{} MB", "index on disk", cache.join("index/index.sqlite").metadata()?.len() / 1_000_000);
    report("a start with no change", (0..5).map(|_| timed(|| open()?.refresh(&|_, _| {}))).collect::<Result<_>>()?);
    report(
        "search without a gateway",
        (0..5).map(|_| timed(|| search(&open()?, &prose.sentence(8)))).collect::<Result<_>>()?,
    );

    let index = open()?;
    index.watch()?;
    search(&index, "warm")?;
    let queries: Vec<String> =
        (0..QUERIES).map(|at| prose.sentence(4 + at % 12) + if at % 5 == 0 { " in March?" } else { "?" }).collect();
    report("search in a gateway", queries.iter().map(|text| timed(|| search(&index, text))).collect::<Result<_>>()?);
    let (exclude, sense) = (HashSet::new(), Default::default());
    let recall = |text| index.recall(&Recall { text, earlier: Vec::new(), exclude: &exclude, budget: 1000 }, &sense);
    report("a turn's recall", queries.iter().map(|text| timed(|| recall(text))).collect::<Result<_>>()?);
    let change = |number: usize| {
        let (start, word) = (Instant::now(), format!("{number}x"));
        std::fs::write(workspace.path(&changing), &word)?;
        while search(&index, &word)?.is_empty() {
            ensure!(start.elapsed() < Duration::from_secs(10), "a changed file was not found");
        }
        Ok(start.elapsed())
    };
    report("changed file to result", (0..40).map(change).collect::<Result<_>>()?);
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    println!("  {:<28}{}", "peak memory", peak.unwrap_or("not known on this system").trim());
    Ok(())
}

fn main() -> Result<()> {
    let mut words = std::env::args().skip(1).filter(|word| !word.starts_with("--")).peekable();
    let is_vault = words.next_if_eq("vault").is_some();
    let sizes = match words.next() {
        Some(size) => vec![size.parse().ok().filter(|&size| size > 0).context("SIZE is a number of notes")?],
        None if is_vault => vec![5000, 50_000],
        None => vec![10_000, 100_000],
    };
    sizes.into_iter().try_for_each(|size| measure(size, is_vault))
}
