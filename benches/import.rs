//! Time and peak memory of importing a large ChatGPT export.
//!
//! `cargo bench --bench import [-- MEGABYTES [CRAB]]`
//!
//! The export is made up: one `conversations.json` in a ZIP. Its words follow Zipf's law, most of its
//! bytes are text that must be stored and indexed, and one conversation in 500 has 2,000 messages.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

const TARGET_MIB: f64 = 200.0;

fn prose(random: &mut fastrand::Rng, words: usize) -> String {
    const SYLLABLES: [&str; 16] =
        ["ba", "ko", "mi", "tu", "ren", "dal", "pi", "vor", "sha", "lu", "gen", "fo", "zi", "nak", "wu", "cho"];
    let mut text = String::new();
    for at in 1..=words {
        let rank = 60_000_f64.powf(random.f64()) as usize;
        text.extend((0..4).map(|place| SYLLABLES[(rank >> (4 * place)) % 16]));
        text += if at % 14 == 0 { ". " } else { " " };
    }
    text
}

fn conversation(random: &mut fastrand::Rng, number: usize, length: usize) -> Value {
    let (start, id) = (1_680_000_000 + number * 3600, |at: usize| format!("{number:08x}-0000-4000-8000-{at:012x}"));
    let nodes = (1..=length).map(|at| {
        let (role, words) = if at % 2 == 1 { ("user", 30) } else { ("assistant", 220) };
        let message = json!({
            "id": id(at), "author": { "role": role, "name": null, "metadata": {} }, "create_time": (start + at) as f64 + 0.25,
            "content": { "content_type": "text", "parts": [prose(random, words)] },
            "status": "finished_successfully", "weight": 1.0, "metadata": { "model_slug": "model" }, "recipient": "all",
        });
        (id(at), json!({ "id": id(at), "parent": id(at - 1), "children": [id(at + 1)], "message": message }))
    });
    let mapping: Map<String, Value> = nodes.collect();
    json!({ "id": id(0), "title": "Chat", "create_time": start, "current_node": id(length), "mapping": mapping })
}

/// Returns how many conversations and messages it holds.
fn write_export(path: &Path, bytes: usize) -> Result<(usize, usize)> {
    let mut zip = zip::ZipWriter::new(BufWriter::new(std::fs::File::create(path)?));
    zip.start_file(
        "conversations.json",
        zip::write::SimpleFileOptions::default().compression_level(Some(1)).large_file(true),
    )?;
    let (mut random, mut written, mut conversations, mut messages) = (fastrand::Rng::with_seed(1), 0, 0, 0);
    while written < bytes {
        let length = if conversations % 500 == 250 { 2000 } else { 2 * random.usize(1..20) };
        let record = conversation(&mut random, conversations, length).to_string();
        zip.write_all(if conversations == 0 { b"[" } else { b"," })?;
        zip.write_all(record.as_bytes())?;
        (written, conversations, messages) = (written + record.len(), conversations + 1, messages + length);
    }
    zip.write_all(b"]")?;
    zip.finish()?.flush()?;
    Ok((conversations, messages))
}

/// The most memory that any finished child process held.
fn peak_mib() -> f64 {
    // SAFETY: `rusage` is plain numbers, and `getrusage` writes only to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    usage.ru_maxrss as f64 / if cfg!(target_os = "macos") { 1024.0 * 1024.0 } else { 1024.0 }
}

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1).filter(|arg| arg != "--bench");
    let megabytes: usize = args.next().map_or(Ok(500), |size| size.parse())?;
    let crab = args.next().unwrap_or(env!("CARGO_BIN_EXE_crab").into());
    let folder = tempfile::tempdir()?;
    let export = folder.path().join("export.zip");
    let (conversations, messages) = write_export(&export, megabytes * 1_000_000)?;
    println!("{megabytes} MB of JSON: {conversations} conversations, {messages} messages");
    for (what, expected) in [
        ("import", format!("Imported {messages} messages in {conversations} sessions.")),
        ("the same again", format!("Imported 0 messages in 0 sessions. Already here: {messages} messages.")),
    ] {
        let (mut command, start) = (Command::new(&crab), Instant::now());
        command.args(["import", "chatgpt"]).arg(&export).env("CRAB_HOME", folder.path().join("home"));
        let output = command.stderr(Stdio::inherit()).output()?;
        let said = String::from_utf8_lossy(&output.stdout);
        ensure!(said.trim() == expected, "crab said “{}”, not “{expected}”", said.trim());
        println!("{what}: {:.1} s, peak so far {:.0} MiB", start.elapsed().as_secs_f64(), peak_mib());
    }
    ensure!(peak_mib() <= TARGET_MIB, "over the target of {TARGET_MIB} MiB");
    Ok(())
}
