//! Scheduled jobs and reminders, as crab's reminder files.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use crab_store::memory::Property;
use crab_store::text;
use jiff::{Timestamp, tz::TimeZone};
use serde_json::Value;

use super::Reader;
use super::reader::time_in;
use super::transcripts::id_of;
use crate::notebook::{Page, Place};

/// `cron/jobs.json`, without the jobs whose ids are in `apart_from`.
pub(super) fn file(reader: &mut Reader<'_>, path: &Path, zone: Option<&str>, apart_from: &[String]) {
    let jobs = reader.attempt(path, |_| {
        let file: Value = serde_json::from_str(&super::lines::whole(path)?)?;
        file.get("jobs").unwrap_or(&file).as_array().cloned().context("it holds no list of jobs")
    });
    for job in jobs.into_iter().flatten().filter(|job| id_of(&job["id"]).is_none_or(|id| !apart_from.contains(&id))) {
        add(reader, &job, zone);
    }
}

pub(super) fn add(reader: &mut Reader<'_>, job: &Value, zone: Option<&str>) {
    match page(reader, job, zone) {
        Ok(page) => reader.page(page),
        Err(fault) => reader.skip(format!("job {}", id_of(&job["id"]).unwrap_or_default()), fault),
    }
}

/// The four assistants' jobs differ only in what their fields are called.
pub(super) fn page(reader: &Reader<'_>, job: &Value, zone: Option<&str>) -> Result<Page> {
    let field =
        |names: &[&str]| names.iter().find_map(|name| job.pointer(name).filter(|it| !it.is_null() && *it != ""));
    let text = |names: &[&str]| field(names).and_then(Value::as_str).map(str::trim);
    let number = |name: &str| field(&[name]).and_then(|it| it.as_f64().or_else(|| it.as_str()?.parse().ok()));
    let zone_name = text(&["/schedule/tz", "/timezone"]).or(zone);
    let zone = zone_name.map_or(Ok(reader.clock.zone()), |name| {
        TimeZone::get(name).ok().with_context(|| format!("`{name}` is no time zone"))
    })?;
    let time = |names: &[&str]| field(names).and_then(|time| time_in(time, &zone));
    let words = text(&["/payload/message", "/payload/text", "/prompt"]).context("it has no message or prompt")?;
    let created = time(&["/createdAtMs", "/created_at"]);
    let (mut at, mut every, mut cron) = (None, None, None);
    match text(&["/schedule/kind"]).map(str::to_lowercase).as_deref() {
        Some("at" | "once") => {
            at =
                Some(time(&["/schedule/atMs", "/schedule/at", "/schedule/run_at"]).context("its time cannot be read")?);
        }
        Some("every" | "interval") => {
            let minutes = number("/schedule/everyMs").map(|ms| ms / 60e3).or(number("/schedule/minutes"));
            let minutes =
                minutes.filter(|it| *it > 0.0 && *it < 1e8).context("its interval cannot be read")?.ceil() as usize;
            let now = reader.clock.now();
            let start = time(&["/state/nextRunAtMs", "/next_run_at", "/schedule/anchorMs"]).or(created).unwrap_or(now);
            // The runs up to now were the other assistant's to make.
            let (step, late) = (minutes as i64 * 60, now.as_second() - start.as_second());
            at = Some(Timestamp::from_second(start.as_second() + (late.div_euclid(step) + 1).max(0) * step)?);
            let units = [(1440, "day"), (60, "hour"), (1, "minute")];
            every = units
                .into_iter()
                .find(|(size, _)| minutes.is_multiple_of(*size))
                .map(|(size, unit)| text::count(minutes / size, unit));
        }
        Some("cron") => {
            let fields: Vec<&str> = text(&["/schedule/expr"]).unwrap_or_default().split_whitespace().collect();
            let five = if fields.len() == 6 && fields[0] == "0" { &fields[1..] } else { &fields[..] };
            let is_valid = five.len() == 5 && five.join(" ").parse::<croner::Cron>().is_ok();
            ensure!(is_valid, "`{}` is not a cron expression of five fields", fields.join(" "));
            cron = Some(five.join(" "));
        }
        other => bail!("crab has no schedule of the kind `{}`", other.unwrap_or_default()),
    }
    let has_run = every.is_none()
        && cron.is_none()
        && time(&["/state/lastRunAtMs", "/last_run_at"]).is_some_and(|ran| Some(ran) >= at);
    let status = match text(&["/state"]) {
        state if has_run || matches!(state, Some("completed" | "done")) => "done",
        state if job["enabled"] == false || matches!(state, Some("paused" | "cancelled")) => "cancelled",
        _ => "active",
    };
    let is_prompt = !matches!(text(&["/payload/kind"]), Some("systemEvent" | "system_event" | "reminder"));
    let local = |at: Timestamp| Property::text(at.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%dT%H:%M"));
    let place = Place::Reminder { is_over: status != "active" };
    Ok(Page::new("jobs", place, text(&["/name"]).unwrap_or(words), words)
        .with_id(id_of(&job["id"]).as_deref())
        .with("status", Some(Property::text(status)))
        .with("created", reader.day(created))
        .with("at", at.map(local))
        .with("every", every.map(Property::Text))
        .with("cron", cron.map(Property::Text))
        .with("timezone", zone_name.map(Property::text))
        .with("job", is_prompt.then_some(Property::Checkbox(true))))
}
