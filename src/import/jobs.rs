//! Scheduled jobs and reminders, as crab's reminder files.

use std::path::Path;

use anyhow::{Context, Result, bail};
use crab_store::memory::Property;
use crab_store::text;
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use serde_json::Value;

use super::reader::time_in;
use super::transcripts::{id_of, items};
use super::{Reader, lines};
use crate::notebook::{Page, Place, SPENDS};

/// A series with more runs to come than this is given no end.
const MOST_RUNS: i64 = 10_000;

/// The jobs in a `jobs.json`.
pub(super) fn listed(reader: &mut Reader<'_>, path: &Path) -> Vec<Value> {
    let jobs = reader.attempt(path, |_| {
        let file: Value = lines::parse(&lines::whole(path)?)?;
        file.get("jobs").unwrap_or(&file).as_array().cloned().context("it holds no list of jobs")
    });
    jobs.unwrap_or_default()
}

pub(super) fn add(reader: &mut Reader<'_>, job: &Value, zone: Option<&str>) {
    match page(reader, job, zone) {
        Ok(page) => reader.page(page),
        Err(fault) => reader.skip(shown(job), fault),
    }
}

pub(super) fn skip_housekeeping(reader: &mut Reader<'_>, job: &Value) {
    reader.skip(shown(job), "it is the other assistant's own housekeeping");
    let page = Page::new("jobs", Place::Reminder { is_over: true }, "", "").with_id(id_of(&job["id"]).as_deref());
    reader.page(Page { is_left_out: true, ..page });
}

fn shown(job: &Value) -> String {
    format!("job “{}”", id_of(&job["name"]).or(id_of(&job["id"])).unwrap_or_default())
}

/// The script or command that a job runs, in place of a model or before it.
fn program(job: &Value) -> Option<String> {
    let argv = items(&job["payload"]["argv"]).iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
    let scripts = [&job["script"], &job["payload"]["script"], &job["trigger"]["script"]];
    scripts.into_iter().find_map(id_of).or((!argv.is_empty()).then_some(argv))
}

/// Its own words, and the skills that the other assistant loaded before them.
fn instruction(job: &Value, words: Option<&str>) -> Option<String> {
    let skills = Some(items(&job["skills"])).filter(|skills| !skills.is_empty());
    let skills = skills.unwrap_or(std::slice::from_ref(&job["skill"])).iter().filter_map(id_of);
    let parts: Vec<String> =
        words.map(String::from).into_iter().chain(skills.map(|it| format!("Skill: {it}"))).collect();
    (!parts.is_empty()).then(|| parts.join("\n\n"))
}

/// The four assistants' jobs differ only in what their fields are called.
pub(super) fn page(reader: &Reader<'_>, job: &Value, zone: Option<&str>) -> Result<Page> {
    let field =
        |names: &[&str]| names.iter().find_map(|name| job.pointer(name).filter(|it| !it.is_null() && *it != ""));
    let text = |names: &[&str]| field(names).and_then(Value::as_str).map(str::trim);
    let number = |names: &[&str]| field(names).and_then(|it| it.as_f64().or_else(|| it.as_str()?.parse().ok()));
    let zone_name = text(&["/schedule/tz", "/timezone"]).or(zone);
    let zone = zone_name.map_or(Ok(reader.clock.zone()), |name| {
        TimeZone::get(name).ok().with_context(|| format!("`{name}` is no time zone"))
    })?;
    let time = |names: &[&str]| field(names).and_then(|time| time_in(time, &zone));
    let (name, kind, program) = (text(&["/name"]), text(&["/payload/kind"]), program(job));
    let has_no_model = job["no_agent"] == true || matches!(kind, Some("command" | "script"));
    let is_prompt = !has_no_model && !matches!(kind, Some("systemEvent" | "system_event" | "reminder"));
    let words = instruction(job, text(&["/payload/message", "/payload/text", "/prompt"]));
    let words = words.or(program.as_ref().map(|program| name.unwrap_or(program).into()));
    let words = words.context("it has no message or prompt")?;
    let (created, now) = (time(&["/createdAtMs", "/created_at_ms", "/created_at"]), reader.clock.now());
    let runs_left = number(&["/repeat/times"]).filter(|times| *times >= 1.0);
    let runs_left = runs_left.map(|times| (times - number(&["/repeat/completed"]).unwrap_or(0.0)) as i64);
    let later_runs = runs_left.filter(|left| (1..=MOST_RUNS).contains(left)).map(|left| left - 1);
    let (mut at, mut every, mut cron, mut until) = (None, None, None, None);
    match text(&["/schedule/kind"]).map(str::to_lowercase).as_deref() {
        Some("at" | "once") => {
            at = Some(
                time(&["/schedule/atMs", "/schedule/at_ms", "/schedule/at", "/schedule/run_at"])
                    .context("its time cannot be read")?,
            );
        }
        Some("every" | "interval") => {
            let minutes = number(&["/schedule/everyMs", "/schedule/every_ms"])
                .map(|ms| ms / 60e3)
                .or(number(&["/schedule/minutes"]));
            let minutes =
                minutes.filter(|it| *it > 0.0 && *it < 1e8).context("its interval cannot be read")?.ceil() as usize;
            let start = time(&["/state/nextRunAtMs", "/state/next_run_at_ms", "/next_run_at", "/schedule/anchorMs"])
                .or(created)
                .unwrap_or(now);
            // The runs up to now were the other assistant's to make.
            let (step, late) = (minutes as i64 * 60, now.as_second() - start.as_second());
            at = Some(Timestamp::from_second(start.as_second() + (late.div_euclid(step) + 1).max(0) * step)?);
            until = at.zip(later_runs).and_then(|(first, runs)| {
                // Whole days keep their local time.
                let step = if step % 86_400 == 0 { (step / 86_400).days() } else { step.seconds() };
                Some(first.to_zoned_datetime(zone.clone()).checked_add(step.checked_mul(runs).ok()?).ok()?.timestamp())
            });
            let units = [(1440, "day"), (60, "hour"), (1, "minute")];
            every = units
                .into_iter()
                .find(|(size, _)| minutes.is_multiple_of(*size))
                .map(|(size, unit)| text::count(minutes / size, unit));
        }
        Some("cron") => {
            let fields: Vec<&str> = text(&["/schedule/expr"]).unwrap_or_default().split_whitespace().collect();
            let five = if fields.len() == 6 && fields[0] == "0" { &fields[1..] } else { &fields[..] };
            let rule = five.join(" ").parse::<croner::Cron>().ok().filter(|_| five.len() == 5);
            let rule =
                rule.with_context(|| format!("`{}` is not a cron expression of five fields", fields.join(" ")))?;
            let runs = std::iter::successors(Some(now.to_zoned_datetime(zone.clone())), |run| {
                rule.find_next_occurrence(run, false).ok()
            });
            until = later_runs.and_then(|later| Some(runs.skip(1).nth(later as usize)?.timestamp()));
            cron = Some(five.join(" "));
        }
        other => bail!("crab has no schedule of the kind `{}`", other.unwrap_or_default()),
    }
    let has_run = every.is_none()
        && cron.is_none()
        && time(&["/state/lastRunAtMs", "/state/last_run_at_ms", "/last_run_at"]).is_some_and(|ran| Some(ran) >= at);
    let is_used_up = has_run || runs_left.is_some_and(|left| left <= 0);
    let reason = match (&program, is_prompt) {
        _ if has_no_model => Some("it only ran a script, and crab's jobs run none"),
        (Some(_), _) => Some("it needs a script to run first, and crab's jobs run none"),
        (None, is_prompt) => is_prompt.then_some(SPENDS),
    };
    let status = match text(&["/state"]) {
        state if is_used_up || matches!(state, Some("completed" | "done")) => "done",
        state if job["enabled"] == false || matches!(state, Some("paused" | "cancelled")) => "cancelled",
        _ if reason.is_some() => "paused",
        _ => "active",
    };
    let local = |at: Timestamp| Property::text(at.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%dT%H:%M"));
    let place = Place::Reminder { is_over: matches!(status, "done" | "cancelled") };
    Ok(Page::new("jobs", place, name.unwrap_or(&words), &words)
        .with_id(id_of(&job["id"]).as_deref())
        .with("status", Some(Property::text(status)))
        .with("reason", reason.filter(|_| status == "paused").map(Property::text))
        .with("script", program.map(|program| Property::Text(text::clip(&text::one_line(&program), 500))))
        .with("created", reader.day(created))
        .with("at", at.map(local))
        .with("every", every.map(Property::Text))
        .with("cron", cron.map(Property::Text))
        .with("until", until.map(local))
        .with("timezone", zone_name.map(Property::text))
        .with("job", is_prompt.then_some(Property::Checkbox(true))))
}
