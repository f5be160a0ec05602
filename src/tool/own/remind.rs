//! Reminders. The model names the parts of a time, and code checks them and does the arithmetic.

use anyhow::{Context, Result, ensure};
use crab_model::{object, one_of, or_null, words_of};
use crab_store::text;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notebook::{self, Memory};
use crate::schedule::{self, Does, When, Wish};
use crate::tool::{
    About, Call, Effect, Form, Keeps, KeptIn, Output, Permit, Place, Role, Settles, Tool, and, form, given, quoted,
};

const UNCLEAR: &str = "When should I remind you? I did not wholly understand the time.";

pub struct Remind;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Arguments {
    text: Option<String>,
    /// The owner's words. Its parts follow, in English
    when: Option<String>,
    /// Friday, 3 May, in 20 minutes
    day: Option<String>,
    /// 18:30
    times: Option<Vec<String>>,
    /// every day except Sunday
    repeat: Option<String>,
    /// 3 May, 10 days
    until: Option<String>,
    timezone: Option<String>,
    /// Run text as a prompt
    job: Option<bool>,
    channel: Option<String>,
    /// Its name
    cancel: Option<String>,
}

/// The numbers that follow `words` closely in `said`, and are not the reminder's `text`. They belong to the time.
fn numbers_after(words: &str, said: &str, text: &str) -> Vec<u64> {
    let (said, own) = (text::normalize(said.lines().next().unwrap_or_default()), text::numbers(text));
    let next =
        said.split_once(&text::normalize(words)).into_iter().flat_map(|(_, after)| after.split_whitespace().take(3));
    next.flat_map(text::numbers).filter(|number| !own.contains(number)).collect()
}

/// Whether the parts leave out none of the numbers that were `said` of the time.
fn fits(when: &When, words: &str, said: &[u64]) -> bool {
    let clocks: Vec<Vec<u64>> = when.times.iter().map(|time| text::numbers(time)).collect();
    // "A quarter to 8" is 07:45, and "830" is 08:30.
    let is_clock = |number: u64, clock: &[u64]| match *clock {
        [hour, minute, ..] => {
            [hour, hour + u64::from(minute > 0)].iter().any(|hour| hour % 12 == number % 12 && number <= 24)
                || [hour, hour % 12].iter().any(|hour| hour * 100 + minute == number)
        }
        _ => false,
    };
    let others = [&when.day, &when.repeat, &when.until].into_iter().flatten();
    let others: Vec<u64> = others.flat_map(|part| text::numbers(part)).collect();
    let is_used = |number: &u64| {
        others.contains(number) || clocks.iter().any(|clock| clock.contains(number) || is_clock(*number, clock))
    };
    // A date in digits, such as 14/1, may come back with its month's name.
    said.iter().filter(|number| !is_used(number)).count()
        <= usize::from(words.contains(['/', '.']) && !others.is_empty())
}

/// Nothing if the call does not add a reminder.
fn wish(call: &Call<'_>) -> Result<Option<Wish>> {
    let Arguments { text, when, day, times, repeat, until, timezone, job, channel, .. } = call.parse()?;
    let Some(text) = given(text) else { return Ok(None) };
    let (clock, channels) = (&call.store.clock, &call.store.config.channels);
    let [day, repeat, until, zone] = [day, repeat, until, timezone].map(given);
    let parts = When { day, times: times.unwrap_or_default(), repeat, until, zone }.without_repeated_times();
    let words = given(when).context("When should I remind you?")?;
    let rule = if parts.day.is_none() && parts.times.is_empty() && parts.repeat.is_none() {
        let zone = parts.zone.as_deref().map(schedule::zone_meant).transpose()?;
        let rule =
            schedule::read_time(&words, clock.now(), zone.as_ref().unwrap_or(&clock.zone())).ok().context(UNCLEAR)?;
        // Or a reminder that is being moved would be cancelled, and not set again.
        ensure!(rule.after(clock.now()).is_some(), "That time has passed. When should I remind you?");
        schedule::Rule { is_pinned: rule.is_pinned || zone.is_some(), ..rule }
    } else {
        let recent = call.recent_words().join("\n");
        // A model may spell out "tmrw", but not make a time up.
        let is_said = notebook::adds_no_number(&words, &recent)
            && text::overlap(&words, &recent) * 2 > text::stems(&words).len()
            || text::normalize(&recent).contains(&text::normalize(&words));
        let numbers = [text::numbers(&words), numbers_after(&words, &recent, &text)].concat();
        ensure!((is_said || recent.is_empty()) && fits(&parts, &words, &numbers), UNCLEAR);
        parts.rule(clock)?
    };
    let named = given(channel).map(|name| channels.named(&name)).transpose()?;
    let to = named.or(channels.named(&call.session.conversation.channel).ok());
    // A job is kept as the owner approved it.
    let is_job = job == Some(true);
    let (text, outside) = if is_job { (text, call.has_read_outside) } else { call.kept(&text) };
    Ok(Some(Wish { text, rule, to, does: Does::job_if(is_job), outside }))
}

#[async_trait::async_trait]
impl Tool for Remind {
    fn about(&self) -> About {
        About {
            intents: &[("set_reminder", &["when"]), ("manage_reminders", &["show", "cancel"])],
            role: Some(Role::Reminds),
            names_notes: true,
            settles: Settles::TasksNamed,
            keeps: Some(Keeps { argument: "text", folder: schedule::FOLDER, file: KeptIn::Any }),
            ..About::new::<Arguments>("remind", "Set, cancel or (with no arguments) list reminders.")
        }
    }

    fn form(&self, memory: &Memory, said: &str) -> Result<Form> {
        let all = schedule::read_all(&memory.store.workspace, &memory.store.clock.zone()).0;
        let names: Vec<String> = all.iter().take(40).map(schedule::Reminder::name).collect();
        let mut setting = object(json!({
            "when": or_null(words_of(said)), "day": form::text(), "repeat": form::text(),
            "times": { "type": "array", "items": form::clock(), "maxItems": 12 },
            "until": form::text(), "timezone": form::text(), "job": { "const": true }, "text": words_of(said),
        }));
        setting["required"] = json!(["when", "times", "text"]);
        let cancelling = (!names.is_empty()).then(|| object(json!({ "cancel": one_of(&names) })));
        let shapes = [setting, object(json!({ "show": { "const": true } }))].into_iter().chain(cancelling);
        Ok(Form::any_of(shapes.collect(), memory, "Reminders", &names))
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let Arguments { when, cancel, .. } = call.parse()?;
        let unless_named =
            |name: &str| if call.is_named(name) { call.arranging() } else { Effect::Write(Place::Memory) };
        let adding = wish(call)?.map(|wish| match wish.rule.repeat {
            _ if wish.does == Does::Job => Effect::Write(Place::Memory),
            // A series that the owner did not ask for could go on for ever.
            Some(_) => unless_named(&when.unwrap_or_default()),
            None => call.arranging(),
        });
        // No undo brings a cancelled reminder back.
        let cancelling = given(cancel).map(|name| unless_named(&name));
        Ok([Effect::Read].into_iter().chain(adding).chain(cancelling).collect())
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let clock = &call.store.clock;
        let cancelling =
            given(call.parse::<Arguments>()?.cancel).map(|name| format!("cancel the reminder {}", quoted(&name)));
        let adding = wish(call)?.map(|Wish { text, rule, does, to, .. }| {
            let what = if does == Does::Job { "set a job that carries out" } else { "remind you of" };
            let first =
                rule.after(clock.now()).or(rule.start()).map(|time| format!(" on {}", schedule::shown(clock, time)));
            let repeats = schedule::repetition(&rule, &clock.zone()).map(|how| format!(", then {how}"));
            let parts = [first, repeats, to.map(|channel| format!(", by {channel}"))];
            format!("{what} {}{}", quoted(&text), parts.into_iter().flatten().collect::<String>())
        });
        Ok(and([cancelling, adding]).unwrap_or("list your reminders".into()))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let (workspace, clock) = (&call.store.workspace, &call.store.clock);
        let mut receipts = Vec::new();
        let cancel = given(call.parse::<Arguments>()?.cancel);
        receipts.extend(cancel.map(|name| schedule::cancel(workspace, clock, &name)).transpose()?);
        let wish = wish(call)?;
        let is_marked = wish.as_ref().is_some_and(|wish| wish.outside);
        receipts.extend(wish.map(|wish| wish.save(workspace, clock, None, call.is_served)).transpose()?);
        if receipts.is_empty() {
            return Ok(call.shown_if_chosen(schedule::listing(workspace, clock)?.to_string().into()));
        }
        Ok(Output::receipts(receipts, is_marked))
    }
}
