//! The Markdown files that most assistants keep: identity, lists of memories, daily notes and skills.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crab_recall::digest;
use crab_store::memory::{Kind, Property, Status, journal, split_front_matter};
use crab_store::text;
use crab_store::workspace::{is_litter, stem};
use jiff::civil::Date;

use super::Reader;
use super::lines::files;
use super::reader::modified;
use crate::notebook::{Page, Place, SkillFile};

/// OpenClaw's heading for scraps of chat that it copied without reading them.
const SCRAPS: &str = "Promoted From Short-Term Memory";
const LARGEST_SKILL_FILE: u64 = 1 << 20;
/// Digests of the identity files that these programs start with. One would tell crab, in every prompt, that it is
/// that program, or that the owner is called "(your name)".
const TEMPLATES: [u64; 10] = [
    // Hermes 0.19
    0x2765_a846_e1bb_371d,
    // nanobot 0.5, and before
    0xde78_991b_fa78_98f4,
    0xcdf4_6102_b039_3fa6,
    0x35cb_0e42_bc77_9d35,
    // OpenClaw 2026.9 and 2026.3
    0xd23e_8845_8239_82a0,
    0xeee7_b692_382e_10bb,
    0x41e8_2343_0200_869e,
    0x23a3_21d7_db2b_3777,
    0x2542_3b82_073e_34fb,
    0x63be_a429_f2ea_bb9d,
];

/// The usual files of a workspace.
pub(super) fn all(reader: &mut Reader<'_>) {
    let workspace = reader.workspace();
    identity(reader, &workspace);
    memory_file(reader, &workspace.join("MEMORY.md"));
    daily_notes(reader, &workspace.join("memory"));
    reader.in_both("skills").iter().for_each(|folder| skills(reader, folder));
}

/// `SOUL.md`, `IDENTITY.md` and `USER.md`.
pub(super) fn identity(reader: &mut Reader<'_>, folder: &Path) {
    for (from, to) in [("SOUL.md", "SOUL.md"), ("IDENTITY.md", "SOUL.md"), ("USER.md", "USER.md")] {
        let Some(file) = reader.text(&folder.join(from)) else { continue };
        if TEMPLATES.contains(&(digest(&text::one_line(split_front_matter(&file).1)) as u64)) {
            reader.skip_file(&folder.join(from), "it is the other assistant's template, unchanged");
            continue;
        }
        let (mut lines, mut kept) = (split_front_matter(&file).1.lines().peekable(), Vec::new());
        while let Some(line) = lines.next() {
            // OpenClaw keeps what is no longer true under such a comment. It must not stand in every prompt.
            let observed = line.trim().strip_prefix("<!-- observed:").filter(|rest| rest.contains("superseded"));
            let Some(observed) = observed else {
                kept.push(line);
                continue;
            };
            let first = lines.find(|line| !line.trim().is_empty()).unwrap_or_default();
            let rest = std::iter::from_fn(|| lines.next_if(|line| line.starts_with([' ', '\t'])));
            let words = [bullet(first).unwrap_or(first)].into_iter().chain(rest).collect::<Vec<_>>().join("\n");
            let day = observed.trim().get(..10).and_then(|day| day.parse().ok()).map(Property::Date);
            let page = Page::new("superseded", Place::Note(Kind::Fact), &words, &words);
            reader.page(page.with("status", Some(Property::text(Status::Superseded))).with("created", day));
        }
        add_identity(reader, from, to, &kept.join("\n"));
    }
}

pub(super) fn add_identity(reader: &mut Reader<'_>, key: &str, to: &str, words: &str) {
    if !text::without_comments(words).is_empty() {
        reader.page(Page::new(key, Place::Identity(to.into()), to, words));
    }
}

/// A note from a file whose entries have no dates, so that the file's own must do.
pub(super) fn note(reader: &Reader<'_>, path: &Path, kind: Kind, title: &str, body: &str) -> Page {
    let page = Page { from: reader.shown(path), ..Page::new(kind.folder(), Place::Note(kind), title, body) };
    page.with("status", Some(Property::text(Status::Active))).with("created", reader.day(modified(path)))
}

pub(super) fn add_note(reader: &mut Reader<'_>, path: &Path, kind: Kind, title: &str, body: &str) {
    reader.page(note(reader, path, kind, title, body));
}

fn bullet(line: &str) -> Option<&str> {
    let numbered = || line.split_once(". ").filter(|(number, _)| number.parse::<u8>().is_ok()).map(|(_, rest)| rest);
    ["- ", "* ", "+ ", "• "].into_iter().find_map(|mark| line.strip_prefix(mark)).or_else(numbered)
}

/// A fact for each bullet or paragraph. Its heading goes with it, since that may say whom it is about.
fn memory_file(reader: &mut Reader<'_>, path: &Path) {
    let Some(file) = reader.text(path) else { return };
    let file = text::without_comments(split_front_matter(&file).1).replace('\u{a0}', " ");
    let mut entries: Vec<(&str, String)> = Vec::new();
    let (mut heading, mut is_open, mut is_code) = ("", false, false);
    for line in file.lines().map(str::trim_end) {
        let is_fence = line.trim_start().starts_with("```");
        let goes_on = is_code || is_fence || line.starts_with([' ', '\t']) || (is_open && bullet(line).is_none());
        let title =
            line.split_once(' ').filter(|(marks, _)| !marks.is_empty() && marks.chars().all(|mark| mark == '#'));
        is_open = false;
        match (title, entries.last_mut()) {
            (Some((marks, title)), _) if !is_code => {
                heading = if marks == "#" && !title.contains(SCRAPS) { "" } else { title.trim() };
            }
            _ if !is_code && !is_fence && line.trim_matches(['-', '*', '_']).is_empty() => {}
            (_, Some((under, entry))) if goes_on && *under == heading => {
                entry.extend(["\n", line]);
                is_open = true;
            }
            _ => {
                entries.push((heading, bullet(line).unwrap_or(line).into()));
                is_open = true;
            }
        }
        is_code ^= is_fence;
    }
    for (heading, entry) in entries {
        let bare = entry.trim_matches(['*', '_']);
        if heading.contains(SCRAPS) {
            reader.skipped.add_within(1, "item", &reader.shown(path), format!("it is under “{SCRAPS}”"));
        } else if (bare.starts_with('(') && bare.ends_with(')')) || bare.starts_with("This file ") {
            reader.skipped.add_within(1, "item", &reader.shown(path), "it is a template's placeholder");
        } else {
            let words = if heading.is_empty() { entry } else { format!("{}: {entry}", heading.trim_end_matches(':')) };
            add_note(reader, path, Kind::Fact, &words, &words);
        }
    }
}

/// Files named after a day go to the journal, and others to `knowledge/`.
pub(super) fn daily_notes(reader: &mut Reader<'_>, folder: &Path) {
    for path in files(folder, ".md") {
        let name = stem(&path);
        match name.get(..10).and_then(|day| day.parse::<Date>().ok()) {
            _ if name == "MEMORY" => memory_file(reader, &path),
            _ if name == "DREAMS" || path.starts_with(folder.join("dreaming")) => {}
            day => {
                let Some(file) = reader.text(&path) else { continue };
                let body = split_front_matter(&file).1.trim();
                match day {
                    Some(day) => add_journal(reader, day, body),
                    None => add_note(reader, &path, Kind::Knowledge, &name, body),
                }
            }
        }
    }
}

pub(super) fn add_journal(reader: &mut Reader<'_>, day: Date, page: &str) {
    let page = page.strip_prefix(&format!("# {day}\n")).unwrap_or(page);
    for section in journal::sections(page).into_iter().filter(|section| !section.text.is_empty()) {
        // Without a heading it would run on from the section above it.
        let heading = if section.heading.is_empty() { "Imported" } else { &section.heading };
        let body = format!("## {heading}\n{}", section.text);
        reader.page(Page::new(&format!("journal/{day}"), Place::Journal(day), &day.to_string(), &body));
    }
}

/// Every folder that has a `SKILL.md`, with the text files in it.
pub(super) fn skills(reader: &mut Reader<'_>, folder: &Path) {
    let bundled = super::lines::whole(&folder.join(".bundled_manifest")).unwrap_or_default();
    for manual in files(folder, "SKILL.md") {
        let Some(home) = manual.parent() else { continue };
        let name = home.file_name().unwrap_or_default().to_string_lossy();
        if bundled.lines().any(|line| line.split(':').next() == Some(&name)) {
            reader.skip_file(home, "the skill came with the other assistant");
            continue;
        }
        let Some(body) = reader.text(&manual) else { continue };
        let walk = walkdir::WalkDir::new(home).min_depth(1).sort_by_file_name().into_iter().filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            !is_litter(&name) && !["node_modules", "__pycache__", "venv"].contains(&&*name)
        });
        let mut others = Vec::new();
        for entry in walk.flatten().filter(|entry| entry.file_type().is_file() && entry.path() != manual) {
            let (path, Ok(about)) = (entry.path(), entry.path().metadata()) else { continue };
            if is_key_store(path) {
                reader.skip_file(path, "settings and credentials are never imported");
            } else if about.len() > LARGEST_SKILL_FILE {
                reader.skip_file(path, "a skill's file is over 1 MiB");
            } else if let Some(text) = reader.text(path) {
                let path = path.strip_prefix(home).unwrap_or(path).into();
                others.push(SkillFile { path, text, is_program: about.permissions().mode() & 0o100 != 0 });
            }
        }
        reader.page(Page { body: body.clone(), ..Page::new("skills", Place::Skill(others), &name, "") });
    }
}

fn is_key_store(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_code = [".md", ".py", ".sh", ".js", ".ts"].iter().any(|ending| name.ends_with(ending));
    let signs =
        ["credential", "secret", "token", "cookie", "password", "auth.", "id_rsa", "id_ed", ".env", ".pem", ".key"];
    !is_code && signs.iter().any(|sign| name.contains(sign))
}
