//! HermitCrab: `workspace/` up to 0.1.0, and `identities/owner/` from 0.1.1.

use std::path::Path;

use anyhow::Result;
use crab_store::memory::{Kind, Note, Property, Status, title};
use crab_store::text;
use crab_store::workspace::stem;
use jiff::Timestamp;
use jiff::civil::Date;
use serde_json::json;

use crate::import::database::Database;
use crate::import::lines::files;
use crate::import::reader::modified;
use crate::import::transcripts::{self, Transcript, Turn, id_of};
use crate::import::{Form, Reader, Source, jobs, markdown, sessions};
use crate::notebook::{Page, Place};

pub(super) const SOURCE: Source = Source {
    name: "hermitcrab",
    help: "HermitCrab's home, usually ~/.hermitcrab",
    form: Form::Home,
    wrappers: sessions::WRAPPERS,
    read,
};

/// Properties that get another name or form. All others are kept as they are.
const TRANSLATED: &str = "id type origin title name status created_at ingested_at journal supersedes corrects deadline \
                          evidence source role rationale related_goal is_primary updated_at";

fn read(reader: &mut Reader<'_>) -> Result<()> {
    let root = reader.root.clone();
    let mut folders = ["identities/owner", "workspace"].map(|folder| root.join(folder)).into_iter();
    let folder = folders.find(|folder| folder.is_dir()).unwrap_or(root.clone());
    markdown::identity(reader, &folder);
    markdown::skills(reader, &folder.join("skills"));
    markdown::daily_notes(reader, &folder.join("journal"));
    let days: Vec<String> = files(&folder.join("journal"), ".md").iter().map(|path| stem(path)).collect();

    let mut notes = Vec::new();
    for part in ["memory", "people/profiles", "lists", "knowledge"] {
        notes.extend(notes_in(reader, &folder, part));
    }
    let mut contacts = notes_in(reader, &folder, "people/interactions");
    for nameless in contacts.extract_if(.., |contact| contact.text("person_name").is_none()) {
        reader.skip_file(&nameless.path, "it names nobody");
    }
    for note in &notes {
        let journal = note.links("journal").pop().filter(|day| days.iter().any(|known| known == day));
        let last_contact =
            contacts.iter().filter(|contact| is_with(contact, note)).filter_map(|it| met(reader, it)).max();
        let page = page(reader, note, &notes).with("source", journal.map(|day| Property::Text(title::link(day))));
        reader.page(page.with("last_contact", last_contact.map(Property::Date)));
    }
    for (at, contact) in contacts.iter().enumerate() {
        let name = contact.text("person_name").unwrap_or_default();
        let is_first = contacts[..at].iter().all(|other| other.text("person_name") != Some(name));
        let profile = notes.iter().find(|note| is_with(contact, note)).map(title_of);
        if is_first && profile.is_none() {
            markdown::add_note(reader, &contact.path, Kind::Person, name, "");
        }
        let (day, how) = (met(reader, contact).unwrap_or(reader.clock.today()), contact.text("channel"));
        let how = how.map(|it| format!(" ({it})")).unwrap_or_default();
        let line = format!("- {day}: {}{how}", text::one_line(&contact.body));
        let page = Page::new("contacts", Place::Contact, profile.as_deref().unwrap_or(name), &line);
        reader.page(page.with_id(contact.text("created_at")));
    }

    let reminders = notes_in(reader, &folder, "reminders");
    for note in &reminders {
        match reminder(reader, note) {
            Ok(page) => reader.page(page),
            Err(fault) => reader.skip_file(&note.path, fault),
        }
    }
    let behind_reminders: Vec<String> =
        reminders.iter().filter_map(|it| it.text("cron_job_id")).map(String::from).collect();
    let job_file = [&folder, &root].map(|above| above.join("cron/jobs.json")).into_iter().find(|path| path.exists());
    for job in job_file.map(|path| jobs::listed(reader, &path)).unwrap_or_default() {
        if id_of(&job["id"]).is_none_or(|id| !behind_reminders.contains(&id)) {
            jobs::add(reader, &job, None);
        }
    }

    for path in files(&folder.join("sessions"), ".jsonl") {
        let records = reader.lines(&path);
        let head = records.first().cloned().unwrap_or_default();
        sessions::transcript(reader, &stem(&path), &head, &records).finish(reader, None, &reader.shown(&path));
    }
    let database = folder.join("sessions/sessions.sqlite3");
    reader.attempt(&database, |reader| stored_sessions(reader, &database));
    Ok(())
}

fn notes_in(reader: &mut Reader<'_>, folder: &Path, part: &str) -> Vec<Note> {
    let read = |path: std::path::PathBuf| {
        let kind = Kind::of(path.strip_prefix(folder).ok()?).unwrap_or(Kind::Fact);
        let text = reader.text(&path)?;
        if text.trim().is_empty() {
            reader.skip_file(&path, "it is empty");
            return None;
        }
        let note = Note::parse(&path, kind, &text);
        if let Some(problem) = note.yaml_problem() {
            reader.skip(format!("a property of {}", reader.shown(&path)), problem);
        }
        Some(note)
    };
    files(&folder.join(part), ".md").into_iter().filter_map(read).collect()
}

fn title_of(note: &Note) -> String {
    note.text("title").or(note.text("name")).map_or_else(|| note.name(), String::from)
}

fn time_of(reader: &Reader<'_>, note: &Note, names: &[&str]) -> Option<Timestamp> {
    names.iter().find_map(|name| reader.time(&note.text(name)?.into()))
}

fn met(reader: &Reader<'_>, contact: &Note) -> Option<Date> {
    time_of(reader, contact, &["occurred_at", "created_at"]).map(|time| reader.clock.local(time).date())
}

fn is_with(contact: &Note, person: &Note) -> bool {
    let name = contact.text("person_name").map(text::normalize);
    let is_name = |called: &str| Some(text::normalize(called)) == name;
    person.kind == Kind::Person && (is_name(&title_of(person)) || person.list("aliases").into_iter().any(is_name))
}

fn page(reader: &Reader<'_>, note: &Note, all: &[Note]) -> Page {
    let created =
        |note: &Note| time_of(reader, note, &["created_at", "ingested_at", "updated_at"]).or(modified(&note.path));
    // A note that was corrected in place names itself.
    let replaces = |new: &Note, old: &Note| {
        let is_named = |id: &str| ["supersedes", "corrects"].iter().any(|name| new.list(name).contains(&id));
        new.id() != old.id() && old.id().is_some_and(is_named)
    };
    let successor = all.iter().find(|other| replaces(other, note));
    let replaced: Vec<String> = all.iter().filter(|other| replaces(note, other)).map(Note::name).collect();
    let goal = note.text("related_goal").map(|goal| match all.iter().find(|other| other.id() == Some(goal)) {
        Some(found) => Property::Text(title::link(&found.name())),
        None => Property::text(goal),
    });
    let status = match note.text("status").map(str::to_lowercase).as_deref() {
        _ if successor.is_some() => Status::Superseded,
        _ if note.path.parent().is_some_and(|folder| folder.ends_with("archived")) => Status::Done,
        Some("achieved" | "abandoned" | "archived") => Status::Done,
        _ => note.status(),
    };
    let title = title_of(note);
    // Only the body is recalled, and a decision is little use without its reason.
    let body = note.text("rationale").map_or(note.body.clone(), |why| format!("{}\n\nWhy: {why}", note.body));
    let mut page = Page::new(note.kind.folder(), Place::Note(note.kind), &title, &body)
        .with_id(note.id().or(note.text("created_at").filter(|_| note.kind == Kind::Person)))
        .with("status", Some(Property::text(status)))
        .with("created", reader.day(created(note)))
        .with("title", (title::from_text(&title) != title).then(|| Property::text(&title)))
        .with("quote", note.property("evidence"))
        .with("from", note.property("source"))
        .with("relation", note.property("role"))
        .with("related_goal", goal)
        .with("supersedes", Some(Property::links(&replaced)))
        .with("superseded_by", successor.map(|new| Property::Text(title::link(&new.name()))))
        .with("valid_until", reader.day(successor.and_then(created)));
    page = match note.date("deadline") {
        Some(day) => page.with("due", Some(Property::Date(day))),
        None => page.with("deadline", note.property("deadline")),
    };
    let is_plain = |name: &str| name.chars().all(|it| it.is_alphanumeric() || "_- ".contains(it));
    for name in note.property_names().filter(|name| is_plain(name) && !text::is_among(name, TRANSLATED)) {
        page = page.with(name, note.property(name));
    }
    Page { old_name: Some(note.name()), ..page }
}

fn reminder(reader: &Reader<'_>, note: &Note) -> Result<Page> {
    let title = title_of(note);
    let seconds = note.text("every_seconds").and_then(|seconds| seconds.parse::<f64>().ok());
    let job = json!({
        "id": note.text("created_at"),
        "name": title,
        "enabled": note.text("enabled").is_none_or(|enabled| !enabled.eq_ignore_ascii_case("false")),
        "state": note.text("status"),
        "schedule": {
            "kind": note.text("schedule_kind"),
            "at": note.text("at").or(note.text("next_due_at")),
            "everyMs": seconds.map(|seconds| seconds * 1e3),
            "expr": note.text("cron_expr"),
            "tz": note.text("tz"),
        },
        "payload": { "kind": "reminder", "message": if note.body.is_empty() { &title } else { &note.body } },
        "created_at": note.text("created_at"),
        "next_run_at": note.text("next_due_at"),
        "last_run_at": note.text("last_triggered_at"),
    });
    let people: Vec<String> = note.list("related_people").into_iter().map(String::from).collect();
    let page = jobs::page(reader, &job, None)?;
    Ok(page.with("event_at", note.property("event_at")).with("about", Some(Property::links(&people))))
}

fn stored_sessions(reader: &mut Reader<'_>, path: &Path) -> Result<()> {
    let database = Database::open(path)?;
    for session in database.rows("SELECT * FROM sessions ORDER BY rowid", [])? {
        let key = session["key"].as_str().unwrap_or_default();
        let mut transcript = Transcript::new(reader, reader.time(&session["created_at"]));
        transcript.is_unattended = transcripts::is_unattended(key);
        for row in database.rows("SELECT * FROM messages WHERE session_key = ? ORDER BY sequence", [key])? {
            transcript.add(Turn::of(&row, reader.time(&row["created_at"])));
        }
        transcript.finish(reader, None, key);
    }
    Ok(())
}
