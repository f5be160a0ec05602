//! The brief of the owner's day, now or every morning.

use anyhow::Result;
use crab_model::object;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notebook::Memory;
use crate::schedule::{self, Does, When, Wish};
use crate::tool::{About, Call, Effect, Form, Output, Permit, Place, Role, Settles, Tool, form, given};

pub struct DailyBrief;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Arguments {
    /// As 07:30, to have it sent regularly. Without it, today's is shown
    time: Option<String>,
    /// In English: every weekday. Default: every day
    repeat: Option<String>,
}

/// Nothing if the call is for today's.
fn wish(call: &Call<'_>) -> Result<Option<Wish>> {
    let Arguments { time, repeat } = call.parse()?;
    let Some(time) = given(time) else { return Ok(None) };
    let when = When { times: vec![time], repeat: given(repeat).or(Some("every day".into())), ..When::default() };
    let (rule, to) =
        (when.rule(&call.store.clock)?, call.store.config.channels.named(&call.session.conversation.channel).ok());
    Ok(Some(Wish { text: schedule::BRIEF.into(), rule, to, does: Does::Brief, outside: false }))
}

#[async_trait::async_trait]
impl Tool for DailyBrief {
    fn about(&self) -> About {
        let description = "The morning brief of events, tasks, birthdays and mail: show today's, or schedule it daily.";
        About {
            intents: &[("daily_brief", &[])],
            needs: |store| !store.config.calendars.is_empty() || store.config.mailbox.is_some(),
            role: Some(Role::Stands),
            settles: Settles::Tasks,
            ..About::new::<Arguments>("brief", description)
        }
    }

    fn form(&self, _: &Memory, _: &str) -> Result<Form> {
        let shapes = [json!({ "now": { "const": true } }), json!({ "repeat": form::text(), "time": form::clock() })];
        Ok(Form { shapes: shapes.map(object).into(), ..Form::default() })
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![wish(call)?.map_or(Effect::Read, |_| Effect::Write(Place::Memory))])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let how =
            wish(call)?.map(|wish| schedule::repetition(&wish.rule, &call.store.clock.zone()).unwrap_or("once".into()));
        Ok(how.map_or("put together today's brief".into(), |how| format!("send you a brief {how}")))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        if let Some(wish) = wish(call)? {
            return Ok(Output::receipt(wish.save(&call.store.workspace, &call.store.clock, None, call.is_served)?));
        }
        let brief = crate::brief::gather(call.memory).await;
        Ok(call.shown_if_chosen(Output::marked(brief.to_string(), brief.is_outside())))
    }
}
