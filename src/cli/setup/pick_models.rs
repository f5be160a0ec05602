//! Picks two of one provider's models for `crab onboard`, trying each before it counts.

use anyhow::Result;
use crab_model::{Menu, Router, Shortfall, trial};
use inquire::{Select, Text, validator::ValueRequiredValidator};

use super::doctor::waiting;
use crate::cli::screen::tell;

/// For one question. Each try may be paid for, or load gigabytes.
const MOST_TRIES: usize = 6;

pub struct Picker<'a> {
    pub provider: &'a str,
    pub router: &'a Router,
    /// Whether the menu is the provider's own list. If not, the owner may type any name.
    pub is_listed: bool,
    pub yes: bool,
    /// Each model that was tried, and whether it passed.
    pub tried: Vec<(String, bool)>,
}

impl Picker<'_> {
    /// The strong model and the cheap one, as `provider/model`. Nothing if none is fit for chat.
    pub async fn both(mut self, menu: Menu) -> Result<Option<[String; 2]>> {
        let Some(strong) = self.one("The strong model, for chat:", menu.strong.clone()).await? else { return Ok(None) };
        let cheap = [menu.cheap, vec![strong.clone()], menu.strong].concat();
        let cheap = self.one("The cheap model, for the journal and notes:", cheap).await?.unwrap_or(strong.clone());
        Ok(Some([strong, cheap].map(|name| format!("{}/{name}", self.provider))))
    }

    /// When a proposal fails, the next is tried. When the owner's own choice does, they are asked again.
    async fn one(&mut self, question: &str, names: Vec<String>) -> Result<Option<String>> {
        let mut asks = !self.yes;
        for _ in 0..MOST_TRIES {
            let mut left = Vec::new();
            for name in &names {
                if !left.contains(name) && !self.tried.contains(&(name.clone(), false)) {
                    left.push(name.clone());
                }
            }
            let proposed = left.first().cloned();
            let name = match &proposed {
                _ if asks && !self.is_listed => {
                    let typed = Text { default: proposed.as_deref(), ..Text::new(question) };
                    typed.with_validator(ValueRequiredValidator::default()).prompt()?.trim().to_owned()
                }
                Some(_) if asks && left.len() > 1 => Select::new(question, left).prompt()?,
                Some(proposed) => proposed.clone(),
                None => break,
            };
            asks &= proposed.as_ref() != Some(&name);
            match self.verdict(&name).await {
                Ok(()) => return Ok(Some(name)),
                Err(Shortfall::NoAnswer(error)) if error.is_refused_key() => break,
                Err(_) => {}
            }
        }
        Ok(None)
    }

    async fn verdict(&mut self, name: &str) -> Result<(), Shortfall> {
        if self.tried.contains(&(name.into(), true)) {
            return Ok(());
        }
        let id = format!("{}/{name}", self.provider);
        let verdict = waiting("trying the model", trial(self.router, &id)).await;
        tell(&match &verdict {
            Ok(()) => format!("{id} works{}.", crate::setup::doctor::adjustments(self.router, &id)),
            Err(shortfall) => format!("{id} {shortfall}"),
        });
        self.tried.push((name.into(), verdict.is_ok()));
        verdict
    }
}
