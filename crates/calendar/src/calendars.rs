//! All the owner's calendars: what is on them, and changing that.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use crab_store::{Store, text};
use futures_util::future::join_all;
use jiff::{Timestamp, tz::TimeZone};
use url::Url;

use crate::ical::{self, Details, Guest, MOST_RUNS, NewEvent, Occurrence, Times, Unread, edit};
use crate::shelf::{self, Calendar, Shelf};
use crate::sync::{Format, Mirror, Trouble, drop_others};

/// In one listing, of all events together.
const MOST_ENTRIES: usize = 200_000;

/// An occurrence on one of the calendars.
#[derive(Clone)]
pub struct Entry {
    pub event: Occurrence,
    pub start: Timestamp,
    pub end: Timestamp,
    calendar: Arc<Calendar>,
    path: Arc<str>,
}

#[derive(Default)]
pub struct Agenda {
    /// By their start, whole days first.
    pub entries: Vec<Entry>,
    pub faults: Vec<Fault>,
    pub troubles: Vec<Trouble>,
}

/// An event that is left out or cut off.
pub struct Fault {
    pub sentence: String,
    /// It quotes someone else.
    pub is_outside: bool,
    /// For all that can be read of it, it may lie in the days that were asked for.
    pub is_near: bool,
}

/// A change to one item on a server.
pub struct Rewrite {
    pub source: String,
    pub url: String,
    pub before: Option<String>,
    pub after: Option<String>,
    /// Those whom the server may tell of it.
    pub notified: Vec<Guest>,
    /// Someone else's calendar, whose members may be told too.
    pub is_shared: bool,
    etag: Option<String>,
}

impl Entry {
    pub fn details(&self) -> &Details {
        &self.event.details
    }

    pub fn calendar(&self) -> &str {
        &self.calendar.name
    }

    /// Its calendar's key in the configuration.
    pub fn source(&self) -> &str {
        &self.calendar.source
    }

    pub fn is_writable(&self) -> bool {
        self.calendar.is_writable
    }

    pub fn is_whole_day(&self) -> bool {
        matches!(self.event.times, Times::Days(..))
    }

    pub fn is_invitation(&self) -> bool {
        self.calendar.is_invitation(self.details())
    }

    /// Whether someone other than the owner may have worded it.
    pub fn is_outside(&self) -> bool {
        self.calendar.is_outside(self.details())
    }

    pub fn is_declined(&self) -> bool {
        self.details().attendees.iter().any(|it| it.has_declined && self.calendar.owners.contains(&it.address))
    }

    /// Whether it takes up the owner's time. A whole day, such as a holiday, does not.
    pub fn is_busy(&self) -> bool {
        !self.is_whole_day() && !self.details().is_free && !self.is_declined()
    }

    pub fn others(&self) -> Vec<&Guest> {
        self.details().others(&self.calendar.owners)
    }
}

pub struct Calendars {
    store: Arc<Store>,
    mirrors: Vec<Arc<Mirror<Vec<Shelf>>>>,
}

fn notified(calendar: &Calendar, texts: [&Option<String>; 2]) -> Vec<Guest> {
    let series: Vec<_> = texts.into_iter().flatten().flat_map(|text| ical::read(text).series).collect();
    let all = series.iter().flat_map(|series| series.details()).flat_map(|event| match &event.organizer {
        // A guest's answer goes to the organizer alone.
        Some(organizer)
            if calendar.is_invitation(event)
                && event.attendees.iter().any(|it| calendar.owners.contains(&it.address)) =>
        {
            vec![organizer]
        }
        _ => event.others(&calendar.owners),
    });
    let mut all: Vec<Guest> = all.cloned().collect();
    all.sort_by(|a, b| a.address.cmp(&b.address));
    all.dedup_by(|a, b| a.address == b.address);
    all
}

impl Rewrite {
    pub fn may_notify(&self) -> bool {
        self.is_shared || !self.notified.is_empty()
    }

    fn new(
        calendar: &Calendar,
        url: String,
        etag: Option<String>,
        before: Option<&str>,
        after: Option<String>,
    ) -> Result<Self> {
        let unguarded = "the server keeps no versions, so I could overwrite a change that was made elsewhere";
        ensure!(before.is_none() || etag.is_some(), unguarded);
        let before = before.map(edit::unfolded);
        Ok(Self {
            source: calendar.source.clone(),
            url,
            notified: notified(calendar, [&before, &after]),
            is_shared: calendar.is_shared,
            before,
            after,
            etag,
        })
    }
}

impl Calendars {
    /// Reads nothing yet.
    pub fn open(store: &Arc<Store>) -> Self {
        let sources = store.config.calendars.iter();
        let mirrors: Vec<_> =
            sources.map(|(name, it)| Mirror::new(store, &Format::CALENDARS, (name, it), shelf::read)).collect();
        drop_others(store, &Format::CALENDARS, &mirrors.iter().map(|mirror| mirror.file()).collect::<Vec<_>>());
        Self { store: store.clone(), mirrors }
    }

    /// Asks each source, unless that was done within `age`. All else answers as of the last refresh.
    pub async fn refresh(&self, age: Duration) {
        join_all(self.mirrors.iter().map(|mirror| mirror.refresh(age))).await;
    }

    /// The same, however long it takes.
    pub async fn sync(&self, age: Duration) {
        join_all(self.mirrors.iter().map(|mirror| mirror.sync(age))).await;
    }

    /// Grows whenever a copy changes.
    pub fn version(&self) -> u64 {
        self.mirrors.iter().map(|mirror| mirror.version()).sum()
    }

    pub fn troubles(&self) -> Vec<Trouble> {
        self.mirrors.iter().filter_map(|mirror| mirror.trouble()).collect()
    }

    fn each_shelf(&self, mut visit: impl FnMut(&Shelf)) {
        self.mirrors.iter().filter_map(|mirror| mirror.held()).for_each(|held| held.read.iter().for_each(&mut visit));
    }

    /// Each calendar's name, with how many of its events `counts`.
    pub fn count(&self, counts: impl Fn(&Details) -> bool) -> Vec<(String, usize)> {
        let mut all = Vec::new();
        self.each_shelf(|shelf| {
            let read = shelf.series.iter().filter(|(_, series)| series.details().any(&counts)).count();
            all.push((
                shelf.calendar.name.clone(),
                read + shelf.faults.iter().filter(|it| counts(&it.details)).count(),
            ));
        });
        all
    }

    pub fn between(&self, from: Timestamp, to: Timestamp) -> Agenda {
        self.select(|_| (from, to), |_| true, usize::MAX)
    }

    /// The occurrences of the events that are `wanted`, the `latest` of each at most. `span` is given whether an event repeats.
    pub fn select(
        &self,
        span: impl Fn(bool) -> (Timestamp, Timestamp),
        wanted: impl Fn(&Details) -> bool,
        latest: usize,
    ) -> Agenda {
        let (zone, spans) = (self.store.clock.zone(), [span(false), span(true)]);
        let walls = spans.map(|(from, to)| (TimeZone::UTC.to_datetime(from), TimeZone::UTC.to_datetime(to)));
        let mut agenda = Agenda { troubles: self.troubles(), ..Agenda::default() };
        self.each_shelf(|Shelf { calendar, series, faults }| {
            let fault = |event: &Details, what: &str, is_near: bool| {
                let title = if event.title.is_empty() {
                    "An event with no title".into()
                } else {
                    format!("“{}”", event.title)
                };
                Fault {
                    sentence: format!("{title} in {} {what}.", calendar.name),
                    is_outside: calendar.is_outside(event),
                    is_near,
                }
            };
            let named = |it: &Unread| {
                fault(&it.details, &format!("is left out, since {}", it.cause), it.may_lie_within(walls[0]))
            };
            agenda.faults.extend(faults.iter().map(named));
            for (path, series) in series {
                let kind = usize::from(series.repeats());
                if !series.is_near(walls[kind].0, walls[kind].1) || !series.details().any(&wanted) {
                    continue;
                } else if agenda.entries.len() >= MOST_ENTRIES {
                    let sentence = format!("{} is cut off at {MOST_ENTRIES} occurrences in all.", calendar.name);
                    return agenda.faults.push(Fault { sentence, is_outside: false, is_near: true });
                }
                let (mut found, is_cut_off) = series.between(spans[kind].0, spans[kind].1, &zone);
                if found.len() > latest {
                    found.sort_by_key(|event| std::cmp::Reverse(event.times.span(&zone)));
                    found.truncate(latest);
                }
                let limit = || format!("repeats too often, and is cut off: at most {MOST_RUNS} runs of it are listed");
                agenda
                    .faults
                    .extend(series.details().next().filter(|_| is_cut_off).map(|event| fault(event, &limit(), true)));
                agenda.entries.extend(found.into_iter().filter(|event| wanted(&event.details)).map(|event| {
                    let (start, end) = event.times.span(&zone);
                    Entry { event, start, end, calendar: calendar.clone(), path: path.clone() }
                }));
            }
        });
        let place = |entry: &Entry| (entry.start, !entry.is_whole_day(), entry.end);
        agenda.entries.sort_by(|a, b| (place(a), &a.details().title).cmp(&(place(b), &b.details().title)));
        agenda
    }

    fn mirror(&self, source: &str) -> Result<&Arc<Mirror<Vec<Shelf>>>> {
        let mirror = self.mirrors.iter().find(|mirror| mirror.name == source);
        mirror.with_context(|| format!("the calendar {source} is no longer set up"))
    }

    /// The one with this name, or else the owner's that has most events.
    fn to_add_to(&self, name: Option<&str>) -> Result<Arc<Calendar>> {
        let mut writable = Vec::new();
        self.each_shelf(|it| writable.extend(it.calendar.is_writable.then(|| (it.calendar.clone(), it.series.len()))));
        if let Some(trouble) = self.troubles().pop().filter(|_| writable.is_empty()) {
            bail!("I cannot read the calendar {}: {}", trouble.source, trouble.cause);
        }
        ensure!(!writable.is_empty(), "I can only read your calendars. Adding an event needs one over CalDAV.");
        let names: Vec<String> = writable.iter().map(|(calendar, _)| calendar.name.clone()).collect();
        if let Some(name) = name.map(text::normalize) {
            let is_named =
                |own: &str| text::normalize(own) == name || text::normalize(own).ends_with(&format!("/{name}"));
            let is_one = names.iter().any(|own| is_named(own));
            writable.retain(|(it, _)| is_named(if is_one { &it.name } else { &it.source }));
        }
        let best = writable.into_iter().rev().max_by_key(|(calendar, events)| (calendar.is_own, *events));
        best.map(|it| it.0).with_context(|| format!("I can add events only to: {}.", names.join(", ")))
    }

    /// Also returns the name of the calendar.
    pub fn adding(&self, event: &NewEvent, calendar: Option<&str>) -> Result<(Rewrite, String)> {
        let (calendar, uid, clock) = (self.to_add_to(calendar)?, text::random_id(24), &self.store.clock);
        let organizer = calendar.owners.iter().find(|address| address.contains('@') && !address.starts_with('/'));
        let text = event.text(&uid, organizer, &clock.zone(), clock.now())?;
        let rewrite = Rewrite::new(&calendar, format!("{}{uid}.ics", calendar.url), None, None, Some(text))?;
        Ok((rewrite, calendar.name.clone()))
    }

    fn rewriting(&self, entry: &Entry, change: impl FnOnce(&str) -> Result<Option<String>>) -> Result<Rewrite> {
        let calendar = &entry.calendar;
        ensure!(
            calendar.is_writable,
            "I can only read the calendar {}, so please change it in its own app.",
            calendar.name
        );
        let held = self.mirror(&calendar.source)?.held().context("the calendar has not been read")?;
        let collection = held.copy.collections.iter().find(|collection| collection.url == calendar.url);
        let item = collection.and_then(|it| it.items.get(&*entry.path)).context("that event has just been deleted")?;
        let url = Url::parse(&calendar.url)?.join(&entry.path)?.into();
        Rewrite::new(calendar, url, item.etag.clone(), Some(&item.text), change(&item.text)?)
    }

    pub fn moving(&self, entry: &Entry, times: Times) -> Result<Rewrite> {
        let (slot, clock) = (entry.event.slot.as_ref(), &self.store.clock);
        self.rewriting(entry, |text| {
            ensure!(!entry.is_invitation(), "That is an invitation, and only its organizer can move it.");
            edit::moved(text, slot, times, &clock.zone(), clock.now()).map(Some)
        })
    }

    /// What has passed of a series stays. An invitation's rule is its organizer's, so it can only go whole.
    pub fn cancelling(&self, entry: &Entry, with_later: bool) -> Result<Rewrite> {
        self.rewriting(entry, |text| match &entry.event.slot {
            Some(slot) if !with_later => edit::without(text, slot, self.store.clock.now()),
            Some(slot) if !entry.is_invitation() => edit::ended(text, slot, self.store.clock.now()),
            _ => Ok(None),
        })
    }

    /// What takes an item from `after` back to `before`. Nothing if it is no longer as `after` left it.
    pub async fn undoing(
        &self,
        source: &str,
        url: &str,
        before: Option<&str>,
        after: Option<&str>,
    ) -> Result<Option<Rewrite>> {
        let mirror = self.mirror(source)?;
        mirror.sync(Duration::ZERO).await;
        if let Some(trouble) = mirror.trouble() {
            bail!("{}", trouble.cause);
        }
        // The record comes from the workspace, which must not be able to send a write anywhere else.
        let (held, url) = (mirror.held().context("the calendar has not been read")?, Url::parse(url)?.to_string());
        let shelf = held.read.iter().find(|it| it.calendar.is_writable && url.starts_with(&it.calendar.url));
        let calendar = &shelf.context("its calendar is no longer there")?.calendar;
        let (etag, present) = mirror.item(&url).await?.unzip();
        if present.as_deref().map(|text| edit::gist(&self.store.masker.mask(&edit::unfolded(text))))
            != after.map(edit::gist)
        {
            return Ok(None);
        }
        let earlier =
            before.map(|text| edit::restored(text, present.as_deref(), self.store.clock.now())).transpose()?;
        Rewrite::new(calendar, url, etag.flatten(), present.as_deref(), earlier).map(Some)
    }

    /// Fails with [`Refused`](crate::Refused) if it is sure that nothing was changed.
    pub async fn apply(&self, rewrite: &Rewrite) -> Result<()> {
        self.mirror(&rewrite.source)?.write(&rewrite.url, rewrite.etag.as_deref(), rewrite.after.as_deref()).await
    }
}
