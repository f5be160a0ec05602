//! Who can read the home, and what is amiss among the workspace's files.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crab_store::config::Home;
use crab_store::memory::{Note, title};
use crab_store::session::OPEN_FOLDER;
use crab_store::text;
use crab_store::vault::{Vault, is_owners};
use crab_store::workspace::{Workspace, is_conflict_copy, jsonl};
use regex::Regex;
use rustix::fs::Access;

use super::{Finding, or_ok};
use crate::schedule;
use crate::setup::{quoted, secrets};

/// What lies in these is not written with links to notes in mind.
const NOT_NOTES: [&str; 4] = ["files", "prompts", "scratchpads", "skills"];

pub fn permissions(home: &Home, yaml: &str, workspace: Option<&Workspace>) -> Vec<Finding> {
    const CHECK: &str = "permissions";
    let allows = |path: &Path, bits: u32| path.metadata().is_ok_and(|file| file.mode() & bits != 0);
    let chmod = |mode: &str, path: &Path| format!("Run `chmod {mode} {}`.", quoted(path));
    let mut findings = Vec::new();
    if allows(home.path(), 0o077) {
        findings.push(Finding::warning(
            CHECK,
            format!("other users can open {}", home.path().display()),
            chmod("700", home.path()),
        ));
    }
    let private = secrets::files(home, yaml).into_iter().map(|path| (home.path().join(path), 0o077, "read or change"));
    for (path, bits, verb) in private.chain([(home.config_path(), 0o002, "change")]) {
        if allows(&path, bits) {
            findings.push(Finding::error(
                CHECK,
                format!("other users may {verb} {}", path.display()),
                chmod("600", &path),
            ));
        }
    }
    let written =
        workspace.iter().flat_map(|workspace| ["sessions/open", "state", "memory"].map(|it| workspace.path(it)));
    for path in written.chain([home.cache(), home.run()]) {
        if rustix::fs::access(&path, Access::WRITE_OK).is_err() {
            let remedy = format!("Run `chown -R \"$USER\" {0} && chmod -R u+w {0}`.", quoted(&path));
            findings.push(Finding::error(CHECK, format!("crab cannot write to {}", path.display()), remedy));
        }
    }
    or_ok(findings, CHECK, "the home and its secrets are private")
}

pub fn workspace(workspace: &Workspace) -> Vec<Finding> {
    let entries =
        walkdir::WalkDir::new(workspace.root()).follow_links(true).min_depth(1).sort_by_file_name().into_iter();
    let entries = entries.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with('.')).flatten();
    let paths: Vec<PathBuf> =
        entries.filter_map(|entry| Some(entry.path().strip_prefix(workspace.root()).ok()?.into())).collect();
    [
        notes(workspace),
        damage(workspace),
        reminders(workspace),
        links(workspace, &paths),
        logs(workspace, &paths),
        conflicts(&paths),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn notes(workspace: &Workspace) -> Vec<Finding> {
    let faults =
        BTreeSet::from_iter(Note::paths(workspace)).into_iter().flat_map(|path| match Note::read(workspace, &path) {
            Ok(note) => note.problems().iter().map(|problem| format!("{}: {problem}", path.display())).collect(),
            Err(error) => vec![format!("{error:#}")],
        });
    let findings = faults.map(|fault| Finding::error("notes", fault, "Correct the file in any editor."));
    or_ok(findings.collect(), "notes", "all can be read")
}

fn damage(workspace: &Workspace) -> Vec<Finding> {
    let remedy = "Run `crab learn --again`, which mends it. `crab memory undo` takes that back.";
    let findings = crate::notebook::damage::find(workspace).into_iter();
    findings.map(|damage| Finding::warning("notes", damage.to_string(), remedy)).collect()
}

fn reminders(workspace: &Workspace) -> Vec<Finding> {
    // The zone decides when a reminder fires, not whether it can be read.
    let findings = schedule::read_all(workspace, &jiff::tz::TimeZone::UTC).1.into_iter().map(|it| {
        let remedy = "It does not fire until you correct the file, or set it anew with `crab remind add`.";
        Finding::error("reminders", format!("{}: {}", it.path.display(), it.cause), remedy)
    });
    or_ok(findings.collect(), "reminders", "all can be read")
}

/// As in Obsidian, a link names a file in any folder and in any letter case, and code holds no link.
fn links(workspace: &Workspace, paths: &[PathBuf]) -> Vec<Finding> {
    let pattern = Regex::new(r"(?s)```.*?```|`[^`\n]*`|(?<link>\[\[[^\[\]\n]+\]\])").expect("a valid pattern");
    let owners = Vault::open(workspace).map(|vault| vault.notes_in(vault.root())).unwrap_or_default();
    let names = paths.iter().chain(&owners).filter_map(|path| path.file_name()?.to_str());
    let names: HashSet<String> = names.map(|name| text::normalize(name.trim_end_matches(".md"))).collect();
    let mut findings = Vec::new();
    for path in BTreeSet::from_iter(workspace.files_in("", "md")) {
        let is_note =
            !NOT_NOTES.iter().any(|folder| path.starts_with(folder)) && !is_owners(workspace, &workspace.path(&path));
        let Some(Ok(Some(page))) = is_note.then(|| workspace.read(&path)) else { continue };
        let links = pattern.captures_iter(&page).filter_map(|found| found.name("link"));
        let targets: BTreeSet<&str> =
            links.map(|link| title::link_target(link.as_str()).trim_end_matches('\\')).collect();
        let broken =
            targets.into_iter().filter(|target| !target.is_empty() && !names.contains(&text::normalize(target)));
        findings.extend(broken.map(|target| {
            let message = format!("{} links to [[{target}]], which does not exist", path.display());
            Finding::warning("links", message, "Make that note, or change the link.")
        }));
    }
    or_ok(findings, "links", "all lead to a file")
}

fn is_log(path: &Path) -> bool {
    (path.starts_with("state") || path.starts_with("sessions")) && path.extension().is_some_and(|it| it == "jsonl")
}

fn logs(workspace: &Workspace, paths: &[PathBuf]) -> Vec<Finding> {
    let in_use =
        paths.iter().filter(|path| is_log(path) && (path.starts_with("state") || path.starts_with(OPEN_FOLDER)));
    let findings = in_use.filter_map(|path| {
        let bytes = std::fs::read(workspace.path(path)).ok()?;
        let fault = match jsonl::damaged_lines(&bytes)[..] {
            [] => bytes.is_empty().then(|| "is empty".to_owned())?,
            [line] => format!("has a damaged line, number {line}"),
            ref lines => format!("has {} damaged lines", lines.len()),
        };
        let remedy =
            "crab passes over what it cannot read. If a backup or another machine has the file whole, copy it here.";
        Some(Finding::warning("logs", format!("{} {fault}", path.display()), remedy))
    });
    or_ok(findings.collect(), "logs", "all can be read")
}

/// crab joins the copies of its own logs.
fn conflicts(paths: &[PathBuf]) -> Vec<Finding> {
    let is_copy = |path: &&PathBuf| is_conflict_copy(&path.file_name().unwrap_or_default().to_string_lossy());
    let copies = paths.iter().filter(is_copy).filter(|path| !is_log(path));
    let findings = copies.map(|path| {
        let message = format!("{} is a sync conflict, which crab does not read", path.display());
        Finding::error("conflicts", message, "Copy what you want from it into the original, then delete it.")
    });
    or_ok(findings.collect(), "conflicts", "no sync tool has left one")
}
