//! The part of the configuration that says when crab speaks unasked.

use std::time::Duration;

use jiff::civil::Time;
use serde::Deserialize;

use super::lenient;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScheduleConfig {
    pub quiet: Option<Hours>,
    /// When due tasks, birthdays and follow-ups may come up.
    pub nudges: Hours,
    /// How often `HEARTBEAT.md` is run, if it holds anything.
    #[serde(deserialize_with = "lenient::duration")]
    pub heartbeat: Duration,
}

impl Default for ScheduleConfig {
    fn default() -> Self {
        let nudges = Hours { from: jiff::civil::time(9, 0, 0, 0), until: jiff::civil::time(21, 0, 0, 0) };
        Self { quiet: None, nudges, heartbeat: Duration::from_hours(1) }
    }
}

/// A part of each day, such as `22:00-08:00`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Hours {
    pub from: Time,
    pub until: Time,
}

impl Hours {
    pub fn hold(self, time: Time) -> bool {
        if self.from <= self.until {
            (self.from..self.until).contains(&time)
        } else {
            !(self.until..self.from).contains(&time)
        }
    }
}

impl TryFrom<String> for Hours {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let time = |text: &str| Time::strptime("%H:%M", text.trim()).ok();
        let ends = text.split_once(['-', '–']).and_then(|(from, until)| time(from).zip(time(until)));
        ends.map(|(from, until)| Self { from, until }).ok_or(format!("`{text}` is not hours such as 22:00-08:00"))
    }
}
