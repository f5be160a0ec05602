//! `/model`.

use anyhow::Result;
use crab_model::Router;
use crab_store::config::{Config, Job};
use crab_store::session::{Event, Session};
use crab_store::text;

pub fn choose(config: &Config, router: &Router, session: &Session, name: &str) -> Result<String> {
    if !name.is_empty() {
        let name = (name != "default").then(|| text::one_line(name));
        name.as_deref().map(|name| config.model(name)).transpose()?;
        session.append([Event::Model { name }])?;
    }
    let chosen = session.log().chosen_model().map(String::from);
    let models: Vec<String> =
        router.profiles(Job::Chat, chosen.as_deref())?.into_iter().map(|model| model.id).collect();
    let names: Vec<&str> = config.models.keys().map(String::as_str).chain(["provider/model", "default"]).collect();
    let how = format!("\nTo change it, send /model and one of: {}.", names.join(", "));
    Ok(format!("This session uses {}.{}", models.join(", then "), if name.is_empty() { &how } else { "" }))
}
