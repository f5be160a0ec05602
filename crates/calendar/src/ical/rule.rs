//! A rule of recurrence (RFC 5545, 3.3.10), on the wall clock. It can start at any period, so an old series costs no more
//! than a new one.

use anyhow::{Context, Result, bail, ensure};
use jiff::civil::{Date, DateTime, Time, Weekday, date};
use jiff::{SignedDuration, ToSpan};

const DAY: i64 = 86_400;
const WEEKDAYS: [&str; 7] = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];
/// The days and times that one search may look at. A rule may give a run every second, or never.
const MOST_STEPS: usize = 200_000;
/// A count up to this is turned into a last run beforehand.
const SMALL_COUNT: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Period {
    Months(i64),
    Seconds(i64),
}

const YEAR: Period = Period::Months(12);
const WEEK: Period = Period::Seconds(7 * DAY);

#[derive(Clone, Debug)]
pub struct Rule {
    start: DateTime,
    period: Period,
    interval: i64,
    count: Option<usize>,
    pub until: DateTime,
    week_start: Weekday,
    /// Each with its place in the month or the year, or 0 for any.
    weekdays: Vec<(i16, Weekday)>,
    months: Vec<i16>,
    weeks: Vec<i16>,
    year_days: Vec<i16>,
    month_days: Vec<i16>,
    /// Hours, minutes and seconds.
    clock: [Vec<i16>; 3],
    positions: Vec<i16>,
}

fn weekday(name: &str) -> Option<Weekday> {
    Weekday::from_monday_zero_offset(WEEKDAYS.iter().position(|own| *own == name)? as i8).ok()
}

/// Whether the `nth` of `all` is listed. A negative number counts from the end.
fn is_listed(list: &[i16], nth: i16, all: i16) -> bool {
    list.is_empty() || list.contains(&nth) || list.contains(&(nth - all - 1))
}

impl Rule {
    /// `read_until` puts the rule's end on the same clock as `start`.
    pub fn read(written: &str, start: DateTime, read_until: impl Fn(&str) -> Result<DateTime>) -> Result<Self> {
        let written = written.to_ascii_uppercase().replace([' ', '\\'], "");
        let parts = written.split(';').filter(|part| !part.is_empty());
        let parts: Vec<(&str, &str)> = parts.map(|part| part.split_once('=').unwrap_or((part, ""))).collect();
        let known = "FREQ INTERVAL COUNT UNTIL WKST BYDAY BYMONTH BYWEEKNO BYYEARDAY BYMONTHDAY BYHOUR BYMINUTE BYSECOND BYSETPOS";
        let is_known = |part: &&(&str, &str)| {
            crab_store::text::is_among(part.0, known)
                || part.0.starts_with("X-")
                || [("RSCALE", "GREGORIAN"), ("SKIP", "OMIT")].contains(part)
        };
        ensure!(parts.iter().all(|part| is_known(&part)), "its rule has a part that crab does not know");
        let part = |name: &str| parts.iter().find(|(own, value)| *own == name && !value.is_empty()).map(|part| part.1);
        let wrong = |name: &str| format!("its rule has a wrong {name}");
        let list = |name: &str, least: i16, most: i16| {
            let is_allowed = |number: &i16| (least..=most).contains(number) && (*number != 0 || least == 0);
            let each = part(name).into_iter().flat_map(|list| list.split(','));
            let numbers: Option<Vec<i16>> = each.map(|it| it.parse().ok().filter(is_allowed)).collect();
            let mut numbers = numbers.with_context(|| wrong(name))?;
            numbers.sort();
            numbers.dedup();
            anyhow::Ok(numbers)
        };
        let number = |name: &str| part(name).map(str::parse::<i32>).transpose().ok().with_context(|| wrong(name));
        let placed = |day: &str| {
            let (place, name) = day.split_at_checked(day.len().checked_sub(2)?)?;
            Some((if place.is_empty() { 0 } else { place.parse().ok()? }, weekday(name)?))
        };
        let weekdays = part("BYDAY").into_iter().flat_map(|list| list.split(',')).map(placed);
        let mut rule = Self {
            start,
            period: match part("FREQ").unwrap_or_default() {
                "YEARLY" => YEAR,
                "MONTHLY" => Period::Months(1),
                "WEEKLY" => WEEK,
                "DAILY" => Period::Seconds(DAY),
                "HOURLY" => Period::Seconds(3600),
                "MINUTELY" => Period::Seconds(60),
                "SECONDLY" => Period::Seconds(1),
                _ => bail!(wrong("FREQ")),
            },
            interval: number("INTERVAL")?.unwrap_or(1).into(),
            // Some programs write -1 for a series without an end.
            count: number("COUNT")?.and_then(|count| usize::try_from(count).ok()).filter(|count| *count > 0),
            until: part("UNTIL").map(read_until).transpose()?.unwrap_or(DateTime::MAX),
            week_start: weekday(part("WKST").unwrap_or("MO")).with_context(|| wrong("WKST"))?,
            weekdays: weekdays.collect::<Option<_>>().with_context(|| wrong("BYDAY"))?,
            months: list("BYMONTH", 1, 12)?,
            weeks: list("BYWEEKNO", -53, 53)?,
            year_days: list("BYYEARDAY", -366, 366)?,
            month_days: list("BYMONTHDAY", -31, 31)?,
            clock: [list("BYHOUR", 0, 23)?, list("BYMINUTE", 0, 59)?, list("BYSECOND", 0, 60)?],
            positions: list("BYSETPOS", -366, 366)?,
        };
        ensure!(rule.interval > 0, wrong("INTERVAL"));
        rule.take_days_from_start();
        if let Some(count) = rule.count.filter(|count| *count <= SMALL_COUNT) {
            let (runs, _) = rule.runs(start, start.saturating_add(100.years()), SMALL_COUNT);
            if runs.len() + 1 == count {
                (rule.count, rule.until) = (None, runs.last().copied().unwrap_or(start).min(rule.until));
            }
        }
        Ok(rule)
    }

    fn take_days_from_start(&mut self) {
        if !(self.weekdays.is_empty() && self.month_days.is_empty() && self.year_days.is_empty()) {
            return;
        }
        if self.period == WEEK || !self.weeks.is_empty() {
            self.weekdays.push((0, self.start.weekday()));
        } else if let Period::Months(_) = self.period {
            self.month_days.push(self.start.day().into());
            if self.period == YEAR && self.months.is_empty() {
                self.months.push(self.start.month().into());
            }
        }
    }

    fn has_day(&self, day: Date) -> bool {
        let (in_month, in_year) =
            ((day.day().into(), day.days_in_month().into()), (day.day_of_year(), day.days_in_year()));
        let (nth, all) = if self.period == YEAR && self.months.is_empty() { in_year } else { in_month };
        let is_placed = |place: i16| {
            [0, (nth + 6) / 7, -((all - nth) / 7 + 1)].contains(&place) || matches!(self.period, Period::Seconds(_))
        };
        // A week belongs to the year that has its fourth day.
        let is_in_week = || {
            let fourth = day.saturating_add((3 - day.weekday().since(self.week_start)).days());
            let week = (fourth.day_of_year() + 6) / 7;
            is_listed(&self.weeks, week, week + (fourth.days_in_year() - fourth.day_of_year()) / 7)
        };
        is_listed(&self.months, day.month().into(), 12)
            && is_listed(&self.month_days, in_month.0, in_month.1)
            && is_listed(&self.year_days, in_year.0, in_year.1)
            && (self.weekdays.is_empty() || self.weekdays.iter().any(|it| it.1 == day.weekday() && is_placed(it.0)))
            && (self.weeks.is_empty() || is_in_week())
    }

    /// The times of day in the period that begins then.
    fn times(&self, begin: DateTime) -> Vec<Time> {
        let fields = |time: DateTime| [time.hour(), time.minute(), time.second()].map(i16::from);
        let [hours, minutes, seconds] = [(0, 3600), (1, 60), (2, 1)].map(|(at, unit)| match &self.clock[at] {
            listed if matches!(self.period, Period::Seconds(length) if length <= unit) => {
                Vec::from_iter(Some(fields(begin)[at]).filter(|own| listed.is_empty() || listed.contains(own)))
            }
            listed if listed.is_empty() => vec![fields(self.start)[at]],
            listed => listed.clone(),
        });
        let mut times = Vec::new();
        for (hour, minute) in hours.iter().flat_map(|hour| minutes.iter().map(move |minute| (*hour, *minute))) {
            times
                .extend(seconds.iter().filter_map(|second| Time::new(hour as i8, minute as i8, *second as i8, 0).ok()));
        }
        times
    }

    /// From which periods are counted. It falls on the first day of a week.
    fn epoch(&self) -> DateTime {
        date(2001, 1, 1 + self.week_start.to_monday_zero_offset()).into()
    }

    fn period_of(&self, time: DateTime) -> i64 {
        match self.period {
            Period::Months(length) => (i64::from(time.year()) * 12 + i64::from(time.month()) - 1).div_euclid(length),
            Period::Seconds(length) => time.duration_since(self.epoch()).as_secs().div_euclid(length),
        }
    }

    /// When a period begins, and how many days it touches.
    fn span_of(&self, period: i64) -> Option<(DateTime, usize)> {
        Some(match self.period {
            Period::Months(length) => {
                let first =
                    Date::new((period * length / 12).try_into().ok()?, (period * length % 12 + 1) as i8, 1).ok()?;
                (first.into(), if length == 1 { first.days_in_month() as usize } else { first.days_in_year() as usize })
            }
            Period::Seconds(length) => {
                let begin = self.epoch().checked_add(SignedDuration::from_secs(period.checked_mul(length)?)).ok()?;
                (begin, (length / DAY).max(1) as usize)
            }
        })
    }

    /// The runs from `from` to `to`, without the start, which always counts as the first. Also whether a limit cut them off.
    pub fn runs(&self, from: DateTime, to: DateTime, most: usize) -> (Vec<DateTime>, bool) {
        let (first, to) = (self.period_of(self.start), to.min(self.until));
        let skipped = if self.count.is_some() { 0 } else { (self.period_of(from) - first).max(0) / self.interval };
        let (mut period, mut left) = (first + skipped * self.interval, self.count.unwrap_or(usize::MAX) - 1);
        let (mut runs, mut steps) = (Vec::new(), 0);
        while let Some((begin, length)) = self.span_of(period).filter(|(begin, _)| *begin <= to && from <= to) {
            let days = std::iter::successors(Some(begin.date()), |day| day.tomorrow().ok());
            let days: Vec<Date> = days.take(length).filter(|day| self.has_day(*day)).collect();
            let times = if days.is_empty() { Vec::new() } else { self.times(begin) };
            let all = days.len() * times.len();
            let is_picked = |at: &usize| {
                let mut places = self.positions.iter().map(|place| i64::from(*place));
                self.positions.is_empty() || places.any(|it| it == *at as i64 + 1 || it == *at as i64 - all as i64)
            };
            steps += length + all;
            for at in (0..all.min(MOST_STEPS)).filter(is_picked) {
                let run = days[at / times.len()].to_datetime(times[at % times.len()]);
                if run > to || left == 0 {
                    return (runs, false);
                } else if runs.len() == most {
                    return (runs, true);
                }
                left -= usize::from(run > self.start);
                runs.extend(Some(run).filter(|run| *run > self.start && *run >= from));
            }
            if steps > MOST_STEPS {
                return (runs, true);
            }
            period += self.interval;
        }
        (runs, false)
    }
}
