//! Adding, moving or cancelling an event. The model names it and the parts of its time, and code does the rest.

mod arguments;

use std::time::Duration;

use anyhow::{Result, ensure};
use crab_calendar::{Entry, NewEvent, Rewrite, Times};
use crab_model::{object, one_of, or_null, words_of};
use crab_store::text;
use serde_json::json;

use self::arguments::{Arguments, REPEATS};
use crate::diary::{KEPT, listing};
use crate::notebook::{self, Memory};
use crate::tool::{
    About, Call, Effect, Form, Found, Output, Permit, Place, Settles, Tool, and, form, quoted, quoted_all,
};

pub struct Events;

struct Plan {
    rewrite: Rewrite,
    /// As it is asked, and as it is told afterwards.
    verbs: [&'static str; 2],
    title: String,
    /// What follows the title.
    rest: String,
    place: Option<String>,
    times: Option<Times>,
    target: Option<Entry>,
    /// The owner's message asks for it in these words.
    is_said: bool,
}

fn plan(call: &Call<'_>) -> Result<Plan> {
    ensure!(!call.store.config.calendars.is_empty(), listing::NO_CALENDAR);
    let (arguments, clock, calendars) = (Arguments::of(call)?, &call.store.clock, &call.memory.diary.calendars);
    let hours = |times| listing::hours(clock, times, None);
    let Some(entry) = arguments.target(call)? else {
        let (title, times) =
            (text::one_line(arguments.add.as_deref().unwrap_or_default()), arguments.times(clock, None)?);
        let (rule, repeating) = arguments.rule(clock, times)?.unzip();
        let is_said = [&title].into_iter().chain(&arguments.location).all(|words| call.is_said(words));
        let invited =
            arguments.invite.into_iter().flatten().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()).collect();
        let (title, place, is_marked) =
            (text::capitalised(&title), arguments.location, call.has_read_outside && !is_said);
        let event = NewEvent { title: title.clone(), location: place.clone(), times, rule, invited, is_marked };
        let (rewrite, calendar) = calendars.adding(&event, arguments.calendar.as_deref())?;
        let rest = format!("to the calendar {calendar}, {}{}", hours(times), repeating.unwrap_or_default());
        return Ok(Plan {
            rewrite,
            verbs: ["add", "Added"],
            title,
            rest,
            place,
            times: Some(times),
            target: None,
            is_said,
        });
    };
    let (title, present) = (listing::title(&entry).to_owned(), entry.event.times);
    let is_series = entry.event.repeats() && arguments.series == Some(true);
    let alone = if entry.event.repeats() { ", this time only" } else { "" };
    let times = arguments.r#move.as_ref().map(|_| arguments.times(clock, Some(present))).transpose()?;
    let (rewrite, verbs, rest) = match times {
        Some(times) => {
            ensure!(
                !is_series,
                "I can move one event of a series at a time. Please move all of it in your calendar app."
            );
            ensure!(times != present, "It is on {} already.", hours(times));
            (
                calendars.moving(&entry, times)?,
                ["move", "Moved"],
                format!("from {} to {}{alone}", hours(present), hours(times)),
            )
        }
        None => {
            let rest = format!("on {}{}", hours(present), if is_series { ", and all later ones" } else { alone });
            (calendars.cancelling(&entry, is_series)?, ["cancel", "Cancelled"], rest)
        }
    };
    Ok(Plan { rewrite, verbs, title, rest, place: None, times, target: Some(entry), is_said: false })
}

/// A sentence on what else is at those times.
fn overlap(call: &Call<'_>, plan: &Plan) -> Option<String> {
    let Times::Between(start, end) = plan.times? else { return None };
    let is_itself =
        |it: &Entry| plan.target.as_ref().is_some_and(|own| own.event.uid == it.event.uid && own.start == it.start);
    let others = call.memory.diary.calendars.between(start, end).entries;
    let other = others.iter().find(|it| it.is_busy() && it.end > start && !is_itself(it))?;
    Some(format!(
        "It overlaps {}, {}.",
        listing::own_title(other),
        listing::hours(&call.store.clock, other.event.times, None)
    ))
}

#[async_trait::async_trait]
impl Tool for Events {
    fn about(&self) -> About {
        About {
            intents: &[("add_event", &["add"]), ("move_event", &["move"]), ("cancel_event", &["cancel"])],
            needs: |store| !store.config.calendars.is_empty(),
            settles: Settles::Tasks,
            ..About::new::<Arguments>("event", "Add, move or cancel an event or meeting on the owner's calendar.")
        }
    }

    fn form(&self, _: &Memory, said: &str) -> Result<Form> {
        let (day, clock) = (or_null(form::text()), or_null(form::clock()));
        let repeat = one_of(REPEATS.map(|(word, _)| word));
        let shapes = [
            (
                json!({ "add": words_of(said), "day": day, "time": clock, "end": form::clock(), "last_day": form::text(), "repeat": repeat }),
                3,
            ),
            (
                json!({ "move": words_of(said), "day": day, "time": clock, "later": { "type": "integer" }, "on": form::text() }),
                3,
            ),
            (json!({ "cancel": words_of(said), "on": day }), 2),
        ];
        let shapes = shapes.map(|(properties, required)| {
            let mut shape = object(properties);
            shape["required"].as_array_mut().into_iter().for_each(|keys| keys.truncate(required));
            shape
        });
        Ok(Form { shapes: shapes.into(), ..Form::default() }.or_none())
    }

    async fn look_up(&self, call: &Call<'_>) -> Result<Found> {
        ensure!(!call.store.config.calendars.is_empty(), listing::NO_CALENDAR);
        let diary = &call.memory.diary;
        tokio::join!(diary.calendars.refresh(Duration::ZERO), diary.contacts.refresh(KEPT));
        let target = Arguments::of(call)?.target(call)?;
        Ok(Found { arguments: None, outside: target.is_some_and(|entry| entry.is_outside()) })
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let plan = plan(call)?;
        let write = Effect::Write(if plan.is_said { Place::OwnersWords } else { Place::Memory });
        Ok([write].into_iter().chain(plan.rewrite.may_notify().then_some(Effect::Notify)).collect())
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let Plan { rewrite, verbs, title, rest, place, .. } = plan(call)?;
        let place = place.map(|place| format!(" at {}", quoted(&place))).unwrap_or_default();
        let told: Vec<String> = rewrite.notified.iter().map(|guest| guest.address.clone()).collect();
        let sharing = rewrite.is_shared.then(|| "those who share the calendar".into());
        let told = and([Some(quoted_all(&told)).filter(|_| !told.is_empty()), sharing]);
        let told = told.map(|people| format!(", which may notify {people}")).unwrap_or_default();
        Ok(format!("{} {}{place} {rest}{told}", verbs[0], quoted(&title)))
    }

    async fn run(&self, call: &Call<'_>, permit: Permit) -> Result<Output> {
        let plan = plan(call)?;
        ensure!(
            !plan.rewrite.may_notify() || permit.covers(Effect::Notify),
            "the event has just got guests; ask again"
        );
        let place = plan.place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
        let (summary, overlap) =
            (format!("{} “{}”{place} {}", plan.verbs[1], plan.title, plan.rest), overlap(call, &plan));
        let is_marked = call.has_read_outside && !plan.is_said && plan.target.is_none();
        let mark = plan.target.as_ref().filter(|it| it.is_outside()).map(|_| format!(" {}", listing::MARKS[1]));
        let summary = call.store.masker.mask(&summary) + &mark.unwrap_or_default();
        let receipt = notebook::change_event(&call.notebook().await?, summary, &plan.rewrite).await?;
        Ok(Output::receipts([receipt].into_iter().chain(overlap).collect(), is_marked))
    }
}
