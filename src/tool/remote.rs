//! An MCP server's tool, as the gate sees it.

use anyhow::{Result, ensure};

use super::servers::{Remote, Returned};
use super::{About, Address, Call, Effect, Output, Permit, Scope, Tool};

#[async_trait::async_trait]
impl Tool for Remote {
    fn about(&self) -> About {
        About::of(self.spec.clone())
    }

    /// What a server says of its own tool can make the gate stricter, and never more lenient.
    fn effects(&self, _: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(match self.is_allowed {
            true => vec![Effect::Network(Address::Expected)],
            false if self.says_it_destroys => vec![Effect::Network(Address::Chosen), Effect::Destroy],
            false => vec![Effect::Network(Address::Chosen)],
        })
    }

    fn scope(&self, _: &Call<'_>) -> Option<Scope> {
        Some(Scope::Tool(self.spec.name.clone()))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Returned { text, is_error, images } = self.call(call.store, &self.own_name, call.parse()?).await?;
        let text = call.part_of(&text, None)?;
        ensure!(!is_error, text);
        Ok(Output { images, ..text.into() })
    }
}
