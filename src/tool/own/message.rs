//! A note to the owner on a channel. It is only logged here, and the gateway passes it on.

use anyhow::{Result, ensure};
use crab_store::session::{Event, Parcel, Recipient, new_id};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::{About, Call, Disarmer, Effect, Output, Permit, Place, Role, Tool, given, quoted};

pub struct Message;

#[derive(Deserialize, JsonSchema)]
struct Sending {
    text: String,
    #[schemars(description = format!("{}. Default: where the owner last wrote", crab_channels::names().join(" or ")))]
    channel: Option<String>,
}

#[async_trait::async_trait]
impl Tool for Message {
    fn about(&self) -> About {
        About {
            role: Some(Role::Messages),
            ..About::new::<Sending>("message", "Send the owner a note on a channel, such as their phone or email.")
        }
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let Sending { text, channel } = call.parse()?;
        ensure!(!text.trim().is_empty(), "the message is empty");
        given(channel).map(|name| call.store.config.channels.named(&name)).transpose()?;
        Ok(vec![Effect::Write(Place::Inbox)])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let Sending { text, channel } = call.parse()?;
        let channel = given(channel).map(|name| format!(" on {}", name.to_lowercase()));
        Ok(format!("send you {}{}", quoted(&text), channel.unwrap_or_default()))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Sending { mut text, channel } = call.parse()?;
        let to = Recipient { channel: given(channel).map(|name| name.to_lowercase()), chat: None };
        if call.has_read_outside {
            text = Disarmer::sending(call.store, call.catalog, call.session, &to).text(&text);
        }
        let parcel = Parcel::Message { to, text, outside: call.has_read_outside, file: None };
        call.session.append([Event::Parcel { id: new_id(), parcel }])?;
        let waits = !call.is_served && !call.store.config.channels.names.is_empty();
        Ok(if waits { "It will be sent once `crab gateway` runs." } else { "It is on its way." }.to_owned().into())
    }
}
