//! Collecting a brief. A source that fails is named, and holds up no other.

use std::time::Duration;

use anyhow::{Context, Result};
use crab_calendar::Entry;
use crab_channels::mailbox::{self, Head, Mailbox};
use crab_store::Store;
use crab_store::clock::Clock;
use crab_store::memory::{Note, Origin};
use jiff::{ToSpan, civil::Date};

use super::{Brief, Line, company};
use crate::diary::clashes;
use crate::diary::listing::{self, MARKS};
use crate::notebook::{self, Directory, Memory};
use crate::schedule;

const BIRTHDAY_DAYS: i64 = 7;
const MAIL_DAYS: i64 = 7;
const MAIL_TIME: Duration = Duration::from_secs(45);
const MOST_EVENTS: usize = 60;
const MOST_LINES: usize = 15;
const MOST_MAILS: usize = 7;

/// One that someone else may have worded is marked, and a model is shown `stand_in`.
fn line(text: String, is_outside: bool, stand_in: &str) -> Line {
    match is_outside {
        true => Line { text: format!("{text} {}", MARKS[1]), stand_in: Some(stand_in.into()) },
        false => text.into(),
    }
}

fn day_seen_from(day: Date, today: Date) -> String {
    if day == today { "today".into() } else { day.strftime("%A %-d %B").to_string() }
}

fn events(clock: &Clock, entries: &[Entry]) -> Vec<Line> {
    let each = |entry: &Entry| Line {
        text: listing::line(clock, entry, Some(clock.today())),
        stand_in: entry.is_outside().then(|| listing::own_line(clock, entry, Some(clock.today()))),
    };
    entries.iter().map(each).collect()
}

fn overlaps(clock: &Clock, entries: &[Entry]) -> Vec<Line> {
    let each = |(one, other): (&Entry, &Entry)| {
        let at = clock.local(other.start).strftime("%H:%M").to_string();
        let words = |title: fn(&Entry) -> &str| format!("{} and {}, at {at}", title(one), title(other));
        Line {
            text: words(listing::title),
            stand_in: (one.is_outside() || other.is_outside()).then(|| words(listing::own_title)),
        }
    };
    clashes(entries).take(1000).map(each).collect()
}

fn due(memory: &Memory, tasks: &[Note], directory: &Directory, today: Date) -> Result<Vec<Line>> {
    let is_outside = |note: &Note| note.is_marked() || note.origin() == Origin::Outside;
    let mut all: Vec<_> = tasks.iter().map(|task| (task.date("due"), task.name(), is_outside(task))).collect();
    all.extend(notebook::vault_tasks(memory)?.iter().map(|task| (task.day(), task.name(), task.is_marked())));
    let pages = directory.everyone().filter_map(|it| it.page);
    all.extend(pages.map(|page| {
        (
            page.date("follow_up").filter(|day| *day == today),
            format!("Follow up with {}", page.name()),
            is_outside(page),
        )
    }));
    all.sort_by_key(|(day, ..)| std::cmp::Reverse(*day));
    let each = all.into_iter().filter_map(|(day, name, is_outside)| {
        let when = if day? == today { "today".into() } else { format!("overdue since {}", day_seen_from(day?, today)) };
        (day? <= today).then(|| line(format!("{name}, {when}"), is_outside, "(a task)"))
    });
    Ok(each.collect())
}

fn reminders(store: &Store) -> Result<Vec<Line>> {
    let Store { workspace, clock, .. } = store;
    let all = schedule::listing(workspace, clock)?.reminders.into_iter().filter(|it| !it.job);
    let each = all.filter_map(|it| {
        let next = Some(clock.local(it.next?)).filter(|next| next.date() == clock.today())?;
        Some(line(format!("{} {}", next.strftime("%H:%M"), it.name), it.outside, "(a reminder)"))
    });
    Ok(each.collect())
}

fn birthdays(directory: &Directory, today: Date) -> Vec<Line> {
    let coming = directory.everyone().filter_map(|person| {
        let day =
            schedule::next_birthday(person.birthday()?, today).filter(|day| *day <= today + BIRTHDAY_DAYS.days())?;
        let born = person.card.filter(|card| card.has_birth_year).and_then(|card| card.birthday);
        let age = born.map(|born| format!(" ({})", day.year() - born.year())).unwrap_or_default();
        let is_outside = person.page.is_some_and(|page| page.origin() == Origin::Outside);
        Some((day, line(format!("{}{age}, {}", person.name(), day_seen_from(day, today)), is_outside, "(someone)")))
    });
    let mut coming: Vec<(Date, Line)> = coming.collect();
    coming.sort_by_key(|(day, _)| *day);
    coming.into_iter().map(|(_, line)| line).collect()
}

async fn mails(store: &Store) -> Result<Vec<Line>> {
    if store.config.mailbox.is_none() {
        return Ok(Vec::new());
    }
    let today = store.clock.today();
    let reading =
        async { mailbox::awaiting(&mut Mailbox::configured(store)?.open().await?, today - MAIL_DAYS.days()).await };
    let each = |mail: &Head| {
        let (from, day) = (mail.from.name.as_ref().unwrap_or(&mail.from.address), store.clock.local(mail.time).date());
        line(format!("{from}: {}, {}", mail.subject, day_seen_from(day, today)), true, "(a mail)")
    };
    Ok(tokio::time::timeout(MAIL_TIME, reading)
        .await
        .ok()
        .context("its server is slow to answer")??
        .iter()
        .map(each)
        .collect())
}

pub async fn gather(memory: &Memory) -> Brief {
    let (store, diary) = (&*memory.store, &memory.diary);
    let (clock, today) = (&store.clock, store.clock.today());
    let (mails, ..) =
        tokio::join!(mails(store), diary.calendars.refresh(Duration::ZERO), diary.contacts.refresh(Duration::ZERO));
    let (mut agenda, tasks) = (diary.days(today, today), notebook::listing::open_tasks(memory).await);
    agenda.entries.retain(|entry| !entry.is_declined());
    agenda.faults.retain(|fault| fault.is_near);
    agenda.troubles.extend(diary.contacts.trouble());
    let (directory, known) = (Directory::read(memory), tasks.as_deref().unwrap_or_default());
    let mut nudges = schedule::nudges(&store.workspace, &[known, &memory.vault_people()].concat(), today, today);
    let due = tasks.and_then(|tasks| due(memory, &tasks, &directory, today));
    // One that is not among the lines shown still gets its own message.
    let is_all_shown = due.as_ref().is_ok_and(|lines| lines.len() <= MOST_LINES);
    nudges.retain(|nudge| is_all_shown && (nudge.task.is_some() || nudge.day == today));
    let parts = [
        ("Calendar", Ok(events(clock, &agenda.entries)), MOST_EVENTS),
        ("Clashes", Ok(overlaps(clock, &agenda.entries)), MOST_LINES),
        ("Due", due, MOST_LINES),
        ("Reminders", reminders(store), MOST_LINES),
        ("Birthdays", Ok(birthdays(&directory, today)), MOST_LINES),
        ("Mail that may await your answer", mails, MOST_MAILS),
        ("People you will meet", company::remembered(memory, &directory, &agenda.entries), MOST_LINES),
    ];
    let (day, remarks) = (today.strftime("%A %-d %B").to_string(), listing::remarks(clock, &agenda, true));
    let mut brief = Brief { day, opening: None, sections: Vec::new(), remarks, nudges };
    for (heading, lines, most) in parts {
        match lines {
            Ok(lines) if lines.is_empty() => {}
            Ok(mut lines) => {
                let more = lines.split_off(most.min(lines.len())).len();
                lines.extend((more > 0).then(|| format!("and {more} more").into()));
                brief.sections.push((heading.into(), lines));
            }
            Err(error) => brief.remarks.push(format!("“{heading}” is left out: {error:#}.")),
        }
    }
    brief
}
