//! How much of each question's evidence comes back, from crab and from plain FTS5.
//!
//! `cargo bench --bench recall -- FOLDER [--embed[=MODEL]] [--rerank[=MODEL]] [--chats] [--ablate]`
//!
//! FOLDER has a folder for each set, or is one. A set has pairs of `CHAT.messages.jsonl`, as
//! `crab import jsonl` reads them, and `CHAT.questions.jsonl`, with `question`, `category` and
//! `evidence`, a list of message ids.

mod support;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use crab::import;
use crab_recall::{Index, Query, Recall, Weights};
use crab_store::{Store, text};
use serde::Deserialize;
use support::meaning::Recaller;

const DEPTHS: [usize; 3] = [5, 10, 20];
/// Tokens for what a turn recalls.
const BUDGET: usize = 1000;

#[derive(Deserialize)]
struct Question {
    question: String,
    category: serde_json::Value,
    evidence: Vec<String>,
}

impl Question {
    fn share_in(&self, ids: &[String], depth: usize) -> f64 {
        let found = self.evidence.iter().filter(|id| ids.iter().take(depth).any(|found| found == *id));
        100.0 * found.count() as f64 / self.evidence.len() as f64
    }
}

/// One conversation, alone in a workspace.
struct Chat {
    name: String,
    questions: Vec<Question>,
    index: Index,
    plain: rusqlite::Connection,
    recaller: Recaller,
}

impl Chat {
    fn load(stem: &str, flags: &[String]) -> Result<Self> {
        let (recaller, name) = (Recaller::new(flags), stem.rsplit('/').next().unwrap_or_default());
        let Store { workspace, clock, home, .. } = &*recaller.crab.client.store;
        let (chats, problems) = import::sources::jsonl::read(Path::new(&format!("{stem}.messages.jsonl")), clock)?;
        ensure!(problems.is_empty(), "{stem}: {}", problems.join("; "));
        let plain = rusqlite::Connection::open_in_memory()?;
        plain.execute_batch(
            "CREATE VIRTUAL TABLE messages USING fts5(id UNINDEXED, text, tokenize = 'porter unicode61')",
        )?;
        for message in chats.iter().flat_map(|chat| &chat.messages) {
            let text = format!("{} {}", message.name.as_deref().unwrap_or_default(), message.text);
            plain.execute("INSERT INTO messages VALUES (?, ?)", [&message.id, &text])?;
        }
        import::store(workspace, chats, &Default::default(), clock)?;
        recaller.index(name)?;
        let index = Index::open(workspace, &home.cache(), clock)?;
        let lines = text::read(Path::new(&format!("{stem}.questions.jsonl")))?;
        let mut questions: Vec<Question> =
            serde_json::Deserializer::from_str(&lines).into_iter().collect::<Result<_, _>>()?;
        questions.retain(|question| !question.evidence.is_empty());
        Ok(Self { name: name.into(), questions, index, plain, recaller })
    }

    fn search(&self, question: &Question, limit: usize) -> Result<Vec<String>> {
        let query = Query { text: question.question.clone(), limit, ..Query::default() };
        let hits = self.recaller.find(&query.text, |sense| self.index.search_with(&query, sense))?;
        Ok(hits.into_iter().map(|hit| hit.id).collect())
    }

    /// For crab and then FTS5: recall at each depth, and within the budget.
    fn measure(&self, question: &Question) -> Result<Vec<f64>> {
        let turn = Recall { text: &question.question, earlier: Vec::new(), exclude: &HashSet::new(), budget: BUDGET };
        let recalled = self.recaller.find(turn.text, |sense| self.index.recall(&turn, sense))?;
        let recalled = recalled.into_iter().map(|hit| hit.id).collect();
        let words = question.question.split(|letter: char| !letter.is_alphanumeric()).map(|word| format!("\"{word}\""));
        let mut select =
            self.plain.prepare("SELECT id, text FROM messages WHERE messages MATCH ? ORDER BY rank LIMIT 100")?;
        let rows = select.query_map([words.collect::<Vec<_>>().join(" OR ")], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let (plain, texts): (Vec<String>, Vec<String>) = rows.collect::<Result<_, _>>()?;
        // FTS5's results are cut and dated as crab's are, so that both get as many into the budget.
        let mut spent = 0;
        let fitting = texts.iter().take_while(|whole| {
            spent += text::tokens(&format!("- 2026-12-25, the owner said: {}\n", text::clip(whole, 120)));
            spent <= BUDGET
        });
        let fitting = plain[..fitting.count()].to_vec();
        let figures = [(self.search(question, 20)?, recalled), (plain, fitting)].map(|(ranked, within_budget)| {
            [
                &DEPTHS.map(|depth| question.share_in(&ranked, depth))[..],
                &[question.share_in(&within_budget, usize::MAX)],
            ]
            .concat()
        });
        Ok(figures.concat())
    }
}

fn report(set: &str, chats: &[Chat], by_chat: bool) -> Result<()> {
    let mut groups: BTreeMap<(bool, String), Vec<Vec<f64>>> = BTreeMap::new();
    for chat in chats {
        for question in &chat.questions {
            let figures = chat.measure(question)?;
            let group = if by_chat { chat.name.clone() } else { question.category.to_string().replace('"', "") };
            groups.entry((false, group)).or_default().push(figures.clone());
            groups.entry((true, "all".into())).or_default().push(figures);
        }
    }
    println!("\n{set:<26}{:>9}  crab R@5  R@10  R@20  turn   FTS5 R@5  R@10  R@20  turn", "questions");
    for ((_, group), rows) in groups {
        print!("{group:<26}{:>9}", rows.len());
        for (column, width) in [10, 6, 6, 6, 11, 6, 6, 6].into_iter().enumerate() {
            print!("{:width$.1}", rows.iter().map(|row| row[column]).sum::<f64>() / rows.len() as f64);
        }
        println!();
    }
    Ok(())
}

fn recall_at_ten(chats: &mut [Chat], weights: &Weights) -> Result<f64> {
    let mut shares = Vec::new();
    for chat in chats {
        chat.index.weights = weights.clone();
        for question in &chat.questions {
            shares.push(question.share_in(&chat.search(question, 10)?, 10));
        }
    }
    Ok(shares.iter().sum::<f64>() / shares.len() as f64)
}

fn ablate(chats: &mut [Chat]) -> Result<()> {
    let whole = recall_at_ten(chats, &Weights::default())?;
    println!("\nR@10 with one signal off");
    for (signal, weights) in Weights::ablations() {
        println!("{signal:<26}{:+9.1}", recall_at_ten(chats, &weights)? - whole);
    }
    Ok(())
}

fn main() -> Result<()> {
    let (flags, folders): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|word| word.starts_with("--"));
    let folder = folders.first().context("usage: cargo bench --bench recall -- FOLDER [OPTIONS]")?;
    let mut sets: BTreeMap<PathBuf, Vec<Chat>> = BTreeMap::new();
    for file in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let path = file?.into_path();
        if let Some(stem) = path.to_string_lossy().strip_suffix(".messages.jsonl") {
            sets.entry(path.with_file_name("")).or_default().push(Chat::load(stem, &flags)?);
        }
    }
    ensure!(!sets.is_empty(), "{folder} holds no CHAT.messages.jsonl");
    let is_given = |flag: &str| flags.iter().any(|given| given == flag);
    for (set, chats) in &mut sets {
        report(&set.file_name().unwrap_or_default().to_string_lossy(), chats, is_given("--chats"))?;
        if is_given("--ablate") {
            ablate(chats)?;
        }
    }
    Ok(())
}
