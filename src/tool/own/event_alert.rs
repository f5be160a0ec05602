//! "Tell me ten minutes before each meeting."

use anyhow::{Result, ensure};
use crab_model::{object, or_null, words_of};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::diary::listing::NO_CALENDAR;
use crate::notebook::Memory;
use crate::schedule::{Alert, save_alert};
use crate::tool::{About, Call, Effect, Form, Output, Permit, Place, Role, Settles, Tool, given, quoted};

pub struct EventAlert;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// In English: 10 minutes, 1 day
    before: String,
    /// Words of the title, if it is not for every meeting
    event: Option<String>,
}

fn alert(call: &Call<'_>) -> Result<Alert> {
    ensure!(!call.store.config.calendars.is_empty(), NO_CALENDAR);
    let Arguments { before, event } = call.parse()?;
    Alert::new(&before, given(event).as_deref())
}

#[async_trait::async_trait]
impl Tool for EventAlert {
    fn about(&self) -> About {
        let description = "Remind the owner before each meeting on their calendar, or before one, even if it moves.";
        About {
            intents: &[("alert_before_events", &[])],
            needs: |store| !store.config.calendars.is_empty(),
            role: Some(Role::Stands),
            settles: Settles::Tasks,
            ..About::new::<Arguments>("event_alert", description)
        }
    }

    fn form(&self, _: &Memory, said: &str) -> Result<Form> {
        let before = json!({ "type": "string", "pattern": "^[1-9][0-9]{0,2} (minutes|hours|days)$" });
        let every = object(json!({ "before": before, "all": { "const": true } }));
        let one = object(json!({ "before": before, "event": or_null(words_of(said)) }));
        Ok(Form { shapes: vec![every, one], ..Form::default() })
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        alert(call).map(|_| vec![Effect::Write(Place::Memory)])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        Ok(format!("set the reminder {}", quoted(&alert(call)?.to_string())))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let to = call.store.config.channels.named(&call.session.conversation.channel).ok();
        Ok(Output::receipt(save_alert(
            &alert(call)?,
            &call.store.workspace,
            &call.store.clock,
            to.as_deref(),
            call.is_served,
        )?))
    }
}
