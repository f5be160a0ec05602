//! Where the owner is, while that is not the configured time zone. It is kept in `state/timezone`.

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::workspace::{StateLog, Workspace};
use serde::{Deserialize, Serialize};

use super::{shown, zone_meant, zone_named};

/// This is a stored format.
#[derive(Serialize, Deserialize)]
struct Move {
    /// Nothing for the way home.
    to: Option<String>,
    /// The configured zone at the time. The move holds only while that stays.
    from: Option<String>,
    /// The home in which it was made.
    by: String,
}

fn log(workspace: &Workspace) -> StateLog<Move> {
    StateLog::new(workspace, "timezone")
}

fn record(workspace: &Workspace, clock: &Clock, to: Option<&str>) -> Result<()> {
    let log = log(workspace);
    // The newest record counts, even after the clock was set back.
    let time = log.last(|_| true)?.map_or(clock.now(), |last| last.time.max(clock.now()));
    let from = clock.home_zone().iana_name().map(String::from);
    log.append(time, Move { to: to.map(String::from), from, by: workspace.home_id().into() })
}

/// Puts the owner in a zone, or back in the configured one with "home". Returns the receipt.
pub fn move_to(workspace: &Workspace, clock: &Clock, zone: &str) -> Result<String> {
    let zone = (!zone.trim().eq_ignore_ascii_case("home")).then(|| zone_meant(zone)).transpose()?;
    let away = zone.filter(|zone| zone.iana_name() != clock.home_zone().iana_name());
    record(workspace, clock, away.as_ref().and_then(|zone| zone.iana_name()))?;
    clock.set_away_zone(away);
    Ok(format!("{} Reminders follow it, unless they name a zone of their own.", whereabouts(clock)))
}

/// The owner's zone and its time, in a sentence.
pub fn whereabouts(clock: &Clock) -> String {
    let [zone, home] = [clock.zone(), clock.home_zone()].map(|it| it.iana_name().unwrap_or("the system's").to_owned());
    let way_back = if zone == home { String::new() } else { format!(" /timezone home goes back to {home}.") };
    format!("Your time zone is {zone}, where it is {}.{way_back}", shown(clock, clock.now()))
}

/// Sets the clock to where the owner last moved, unless the configured zone has changed since.
pub fn follow_owner(workspace: &Workspace, clock: &Clock) -> Result<()> {
    let last = log(workspace).last(|_| true)?.map(|record| record.value);
    let standing = last.filter(|last| last.from.as_deref() == clock.home_zone().iana_name());
    clock.set_away_zone(standing.and_then(|last| zone_named(&last.to?).ok()));
    Ok(())
}

/// Ends a move that the configured zone has overtaken, so that it does not come back with that zone.
pub fn end_overtaken_move(workspace: &Workspace, clock: &Clock) -> Result<()> {
    let Some(Move { to, from, by }) = log(workspace).last(|_| true)?.map(|record| record.value) else { return Ok(()) };
    let is_overtaken = to.is_some() && by == workspace.home_id() && from.as_deref() != clock.home_zone().iana_name();
    if is_overtaken { record(workspace, clock, None) } else { Ok(()) }
}
