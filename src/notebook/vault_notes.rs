//! Adding to the owner's own notes, and making one, when they ask.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use crab_store::memory::title;
use crab_store::text;
use crab_store::vault::{Page, Vault, readable};
use crab_store::workspace::stem;
use jiff::civil::Date;

use super::splice::Splice;
use super::{Edit, Memory, Notebook, Op};

/// The note with this name, alias or path.
pub fn vault_note(memory: &Memory, vault: &Vault<'_>, name: &str) -> Result<Option<PathBuf>> {
    if let Some(path) = vault.find(name.trim().trim_start_matches("[[").trim_end_matches("]]"))? {
        return Ok(Some(path));
    }
    vault.only(memory.index.paths_named(name)?.into_iter().filter(|path| vault.admits(path)).collect())
}

/// How a receipt names it. A clipping's title is somebody else's words, and receipts are shown to models.
fn called(vault: &Vault<'_>, page: &Page) -> String {
    if page.is_outside { "a clipping".into() } else { vault.inside(&page.note.path).display().to_string() }
}

/// How the item that follows this one starts, if it is one.
fn bullet(line: &str) -> Option<String> {
    let (bullet, words) =
        ["- ", "* ", "+ "].into_iter().find_map(|it| Some((it, line.trim_start().strip_prefix(it)?)))?;
    let has_box = ["[ ] ", "[x] ", "[/] ", "[-] "].iter().any(|start| words.starts_with(start));
    Some(format!("{bullet}{}", if has_box { "[ ] " } else { "" }))
}

/// Puts `addition` at the end of a note, or of what stands under a heading, which is made if need be.
pub(super) fn addition(page: &Page, heading: Option<&str>, addition: &str) -> Result<Splice> {
    let plain = |heading: &str| {
        let words = text::normalize(&readable(heading, &mut Vec::new()));
        words.trim_matches(|character: char| !character.is_alphanumeric()).to_owned()
    };
    let sections = page.outline.sections();
    let named =
        heading.and_then(|it| sections.iter().find(|own| own.headings.last().map(|own| plain(own)) == Some(plain(it))));
    let (line, previous) = page.outline.end_of(named.or(sections.last()).context("the note has no lines")?);
    let mut after: Vec<String> = addition.trim_matches(['\r', '\n']).lines().map(String::from).collect();
    let first = after.first().context("there is nothing to add")?.clone();
    match (heading.filter(|_| named.is_none()), previous.map(bullet)) {
        (Some(new), _) => {
            after.splice(..0, [String::new(), format!("## {}", text::one_line(new.trim_start_matches('#')))]);
        }
        (None, None) => {}
        (None, Some(Some(_))) if bullet(&first).is_some() => {}
        (None, Some(Some(bullet))) if after.len() == 1 => after[0].insert_str(0, &bullet),
        (None, Some(_)) if first.starts_with('|') && previous.is_some_and(|row| row.starts_with('|')) => {}
        (None, Some(_)) => after.insert(0, String::new()),
    }
    Ok(Splice::new(page, line, Vec::new(), after))
}

/// Returns the receipt.
pub fn add_to_note(notebook: &Notebook<'_>, path: &Path, heading: Option<&str>, text: &str) -> Result<String> {
    let vault = Vault::open(notebook.workspace)?;
    let page = vault.read(path)?;
    let summary = format!("Added to {}: {}", called(&vault, &page), text::clip(&text::one_line(text), 40));
    notebook.apply(summary, Op::at(path, Edit::Splice(addition(&page, heading, text)?)))
}

/// A new note goes into the folder that `name` starts with, or else where Obsidian would put it.
pub fn new_note_path(vault: &Vault<'_>, name: &str) -> Result<PathBuf> {
    let name = vault.inside(name.trim().as_ref()).to_string_lossy();
    let name = name.trim_end_matches(".md");
    let in_folder = name.rsplit_once('/').filter(|(folder, _)| vault.root().join(folder).is_dir());
    let (folder, name) = in_folder.map_or((&*vault.settings.new_notes, name), |(folder, name)| (folder.as_ref(), name));
    let name = title::from_text(name);
    ensure!(vault.find(&name)?.is_none(), "nothing was changed: there is a note named “{name}” already");
    Ok(vault.root().join(folder).join(format!("{name}.md")))
}

/// Returns the receipt.
pub fn make_note(notebook: &Notebook<'_>, path: &Path, text: &str) -> Result<String> {
    let vault = Vault::open(notebook.workspace)?;
    let inside = vault.inside(path).display();
    ensure!(vault.admits(path), "nothing was changed: {inside} is left out of what crab may use");
    let text = format!("{}\n", text.trim_end());
    notebook.apply(format!("Made the note {inside}"), Op::at(path, Edit::Create { text }))
}

/// Makes the day's note from the owner's template if they have none yet.
pub fn add_to_day(notebook: &Notebook<'_>, day: Date, heading: Option<&str>, text: &str) -> Result<String> {
    let vault = Vault::open(notebook.workspace)?;
    if let Some(path) = vault.daily_note(day) {
        return add_to_note(notebook, &path, heading, text);
    }
    let (daily, now) = (&vault.settings.daily, notebook.clock.local(notebook.clock.now()).time());
    let path = vault.root().join(daily.path(day));
    let template = daily.template.as_ref().and_then(|template| vault.text(&vault.root().join(template)).ok());
    // Only Obsidian can run Templater's code.
    let template = template.filter(|template| !template.contains("<%")).unwrap_or_default();
    let start = daily.filled(&text::with_lf(&template), &stem(&path), day.to_datetime(now));
    let whole = addition(&vault.parse(&path, &start), heading, text)?.made_in(&start);
    make_note(notebook, &path, whole.as_deref().unwrap_or(&start).trim_start_matches('\n'))
}
