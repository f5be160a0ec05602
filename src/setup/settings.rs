//! The settings in effect: what the file says, with the defaults filled in. A secret is only ever named.

use std::time::Duration;

use anyhow::Result;
use crab_store::Store;
use crab_store::clock::Clock;
use crab_store::config::{Config, Home, Hours, Location};
use crab_store::secret::{MASK, Masker, SecretSource};
use serde_json::{Value, json};
use url::Url;

pub fn load(home: &Home) -> Result<Config> {
    Ok(Config::load(&home.config_path(), crab_channels::sections)?)
}

/// The home's store, on the system's clock.
pub fn open(home: Home, config: Config) -> Result<Store> {
    let clock = Clock::system(config.zone());
    Store::open(home, config, clock)
}

pub fn effective(home: &Home, config: &Config) -> Result<Value> {
    let written = serde_saphyr::from_str::<Option<Value>>(&crab_store::text::read(&home.config_path())?)?;
    let span = |length: Duration| format!("{:#}", jiff::SignedDuration::try_from(length).unwrap_or_default());
    let hours = |hours: Hours| format!("{}-{}", hours.from.strftime("%H:%M"), hours.until.strftime("%H:%M"));
    let word = |value: &dyn std::fmt::Debug| format!("{value:?}").to_lowercase();
    let workspace = home.workspace_path(config)?;
    let vault = home.vault_path(config, &workspace.canonicalize().unwrap_or(workspace.clone()))?;
    let mut all = json!({
        "workspace": workspace.to_string_lossy(),
        "vault": vault.as_deref().map_or("off".into(), |vault| vault.to_string_lossy()),
        "timezone": config.zone().iana_name(),
        "jobs": {},
        "session": {
            "idle": span(config.session.idle),
            "max_steps": config.session.max_steps,
            "max_time": span(config.session.max_time),
        },
        "memory": {"distill": config.memory.distill, "review": word(&config.memory.review), "tell": config.memory.tell},
        "tools": {
            "approval": span(config.tools.approval),
            "timeout": span(config.tools.timeout),
            "memory": format!("{}MiB", config.tools.memory >> 20),
            "processes": config.tools.processes,
            "web": {"search": {"kind": word(&config.tools.web.search.kind)}},
        },
        "plans": {"parallel": config.plans.parallel, "budget": config.plans.budget, "review": config.plans.review},
        "schedule": {
            "quiet": config.schedule.quiet.map(hours),
            "nudges": hours(config.schedule.nudges),
            "heartbeat": span(config.schedule.heartbeat),
        },
    });
    if let Some(web) = &config.web {
        all["web"]["listen"] = web.address().to_string().into();
    }
    for (name, source) in &config.calendars {
        // Whoever has the address of a calendar that needs no password can read it.
        if let (None, Ok(Location::Server(url))) = (&source.password, source.location(home.path(), "")) {
            all["calendars"][name]["url"] = format!("{}/{MASK}", url.origin().ascii_serialization()).into();
        }
    }
    for (job, names) in config.jobs.all() {
        for name in &names {
            let model = config.model(name)?.model;
            let provider = model.split_once('/').map_or("builtin", |(provider, _)| provider);
            if let Some(program) = config.providers.program(provider)? {
                all["providers"][provider] =
                    json!({"command": program.command, "preset": program.preset.map(|it| word(&it))});
            } else if provider != "builtin" {
                let service = config.providers.service(provider)?;
                let (kind, key) = (word(&service.vendor.kind), service.key.map(|key| key.to_string()));
                all["providers"][provider] = json!({"kind": kind, "url": service.url.as_str(), "key": key});
            }
        }
        all["jobs"][job.to_string()] = names.into();
    }
    for (name, section) in crab_channels::read(home)? {
        let (key, source) = section.secret();
        all["channels"][name][key] = source.to_string().into();
        fill(&mut all["channels"][name], section.defaults());
    }
    fill(&mut all, written.unwrap_or_default());
    for section in ["/tools/mcp", "/providers"] {
        let entries =
            all.pointer_mut(section).and_then(Value::as_object_mut).into_iter().flat_map(|it| it.values_mut());
        let variables =
            entries.filter_map(|entry| entry.get_mut("env")?.as_object_mut()).flat_map(|it| it.values_mut());
        // A value that is written out may be a secret all the same.
        let is_named = |value: &Value| value.as_str().is_some_and(|it| SecretSource::try_from(it.to_owned()).is_ok());
        variables.filter(|value| !is_named(value)).for_each(|value| *value = MASK.into());
    }
    fill(&mut all, json!({"budget": {"daily": config.budget.daily()}}));
    hide(&mut all, &config.masker(home.path()));
    Ok(all)
}

/// Adds what `target` lacks.
fn fill(target: &mut Value, more: Value) {
    match (target, more) {
        (Value::Object(target), Value::Object(more)) => {
            more.into_iter().for_each(|(key, value)| fill(target.entry(key).or_insert(Value::Null), value))
        }
        (target @ Value::Null, more) => *target = more,
        _ => {}
    }
}

fn hide(value: &mut Value, masker: &Masker) {
    match value {
        Value::String(text) => {
            // Some servers take their key in the query.
            let address =
                text.split_once('?').filter(|(address, _)| Url::parse(address).is_ok_and(|url| url.has_host()));
            *text = masker.mask(&address.map_or(text.clone(), |(address, _)| format!("{address}?{MASK}")));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, masker)),
        Value::Object(fields) => fields.values_mut().for_each(|item| hide(item, masker)),
        _ => {}
    }
}
