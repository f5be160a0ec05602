//! How often a note is found by a question that shares no word with it, and how often one is recalled for nothing.
//!
//! `cargo bench --bench everyday [-- [--embed[=MODEL]] [--rerank[=MODEL]] [--practice] [--misses]]`

mod support;

use std::collections::HashSet;

use anyhow::Result;
use crab_recall::{Hit, Query, Recall};
use serde::Deserialize;
use support::meaning::Recaller;

#[derive(Deserialize)]
struct Pair {
    question: String,
    note: String,
    /// The question's and the note's, as "en-es".
    languages: String,
}

fn main() -> Result<()> {
    let flags: Vec<String> = std::env::args().collect();
    let is_given = |flag: &str| flags.iter().any(|given| given == flag);
    let lines = match is_given("--practice") {
        true => include_str!("everyday/practice.jsonl"),
        false => include_str!("everyday/questions.jsonl"),
    };
    let pairs: Vec<Pair> = lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let recaller = Recaller::new(&flags);
    let notes = pairs.iter().map(|pair| pair.note.as_str()).chain(include_str!("everyday/notes.txt").lines());
    for (number, note) in notes.enumerate() {
        recaller.home.write(&format!("memory/facts/{number}.md"), format!("---\nid: n{number}\n---\n{note}"));
    }
    recaller.index("everyday")?;
    let (index, exclude) = (&recaller.crab.client.memory.index, HashSet::new());
    let recall = |text: &str| {
        recaller.find(text, |sense| {
            index.recall(&Recall { text, earlier: Vec::new(), exclude: &exclude, budget: 1000 }, sense)
        })
    };

    // For one language and for two: the questions, then those whose note came first, in five, in twenty, and in a turn.
    let mut counts = [[0; 5]; 2];
    for Pair { question, note, languages } in &pairs {
        let query = Query { text: question.clone(), limit: 20, ..Query::default() };
        let place = |hits: Vec<Hit>| hits.iter().position(|hit| hit.text == *note).unwrap_or(usize::MAX);
        let found = place(recaller.find(question, |sense| index.search_with(&query, sense))?);
        let results = [true, found < 1, found < 5, found < 20, place(recall(question)?) < usize::MAX];
        let row = &mut counts[usize::from(languages.split_once('-').is_some_and(|(asked, noted)| asked != noted))];
        row.iter_mut().zip(results).for_each(|(count, holds)| *count += usize::from(holds));
        if found >= 5 && is_given("--misses") {
            println!("{question} | {note}");
        }
    }
    println!("{:18}questions     first    top five  top twenty  in a turn", "");
    for (name, [all, first, five, twenty, turn]) in ["one language", "across languages"].into_iter().zip(counts) {
        println!("{name:18}{all:9}{first:10}{five:12}{twenty:12}{turn:11}");
    }
    let sizes: Vec<usize> =
        include_str!("everyday/unrelated.txt").lines().map(|it| Ok(recall(it)?.len())).collect::<Result<_>>()?;
    let (some, all) = (sizes.iter().filter(|size| **size > 0).count(), sizes.iter().sum::<usize>());
    println!("{some} of {} unrelated messages recalled something: {all} notes in all", sizes.len());
    Ok(())
}
