//! When a reminder runs.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::{Span, Timestamp, civil::DateTime, tz::TimeZone};

#[derive(Clone, Debug)]
pub enum Repeat {
    /// Days and longer keep the local time through a change of the clocks. Hours and minutes keep their length.
    Every(Span),
    Cron(Box<croner::Cron>),
}

impl Repeat {
    pub fn every(span: Span) -> Result<Self> {
        ensure!(longest_seconds(span) >= 60, "the shortest interval is one minute");
        Ok(Self::Every(span))
    }

    pub fn cron(fields: &str) -> Result<Self> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let cron = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(fields);
        Ok(Self::Cron(Box::new(cron.map_err(|cause| anyhow!("`{fields}` is not five fields of cron: {cause}"))?)))
    }
}

#[derive(Clone, Debug)]
pub struct Rule {
    /// The one run, or the earliest of several.
    pub at: Option<DateTime>,
    pub repeat: Option<Repeat>,
    pub zone: TimeZone,
}

pub(super) fn has_days(span: Span) -> bool {
    span.get_years() != 0 || span.get_months() != 0 || span.get_weeks() != 0 || span.get_days() != 0
}

fn longest_seconds(span: Span) -> i64 {
    let days = i64::from(span.get_years()) * 366 + i64::from(span.get_months()) * 31 + i64::from(span.get_weeks()) * 7;
    let hours = (days + i64::from(span.get_days())) * 24 + i64::from(span.get_hours());
    (hours * 60 + span.get_minutes()) * 60 + span.get_seconds()
}

impl Rule {
    /// One run at this instant, to the second.
    pub fn once(time: Timestamp, zone: &TimeZone) -> Self {
        let time = Timestamp::from_second(time.as_second()).unwrap_or(time);
        let within =
            |zone: TimeZone| Self { at: Some(time.to_zoned_datetime(zone.clone()).datetime()), repeat: None, zone };
        // A local time cannot name the second pass of a repeated hour.
        Some(within(zone.clone())).filter(|rule| rule.start() == Some(time)).unwrap_or_else(|| within(TimeZone::UTC))
    }

    /// A skipped local time comes that much later, and a repeated one the first time round.
    fn instant(&self, local: DateTime) -> Option<Timestamp> {
        Some(local.to_zoned_datetime(self.zone.clone()).ok()?.timestamp())
    }

    pub fn start(&self) -> Option<Timestamp> {
        self.instant(self.at?)
    }

    /// The first run later than `time`.
    pub fn after(&self, time: Timestamp) -> Option<Timestamp> {
        match &self.repeat {
            None => self.start().filter(|start| *start > time),
            Some(Repeat::Cron(cron)) => {
                let from = self.start().map_or(time, |start| time.max(start - Duration::from_secs(1)));
                let from = Timestamp::from_second(from.as_second()).ok()?.to_zoned_datetime(self.zone.clone());
                Some(cron.find_next_occurrence(&from, false).ok()?.timestamp())
            }
            Some(Repeat::Every(span)) => {
                // Each run is counted from the first, so the 31st is the 31st again after February.
                let first = self.start().unwrap_or(time);
                let local = self.at.unwrap_or_else(|| time.to_zoned_datetime(self.zone.clone()).datetime());
                let run = |count: i64| {
                    let since = span.checked_mul(count).ok()?;
                    if has_days(*span) {
                        self.instant(local.checked_add(since).ok()?)
                    } else {
                        first.checked_add(since).ok()
                    }
                };
                let surely_past = (time.as_second() - first.as_second()) / longest_seconds(*span) - 1;
                (surely_past.max(0)..).map_while(run).find(|run| *run > time)
            }
        }
    }

    /// Its properties in a reminder's file.
    pub fn properties(&self) -> Vec<(&'static str, String)> {
        let at = self.at.map(|at| {
            ("at", at.strftime(if at.second() == 0 { "%Y-%m-%dT%H:%M" } else { "%Y-%m-%dT%H:%M:%S" }).to_string())
        });
        let repeat = self.repeat.as_ref().map(|repeat| match repeat {
            Repeat::Every(span) => ("every", spelled(*span)),
            Repeat::Cron(cron) => ("cron", cron.as_str().to_owned()),
        });
        [at, repeat, self.zone.iana_name().map(|name| ("timezone", name.to_owned()))].into_iter().flatten().collect()
    }

    /// How it repeats, in words.
    pub fn repetition(&self) -> Option<String> {
        Some(match self.repeat.as_ref()? {
            Repeat::Every(span) => format!("every {}", spelled(*span)),
            Repeat::Cron(cron) => format!("cron {}", cron.as_str()),
        })
    }
}

fn spelled(span: Span) -> String {
    use jiff::fmt::friendly::{Designator, Spacing, SpanPrinter};
    SpanPrinter::new()
        .designator(Designator::Verbose)
        .spacing(Spacing::BetweenUnitsAndDesignators)
        .span_to_string(&span)
}
