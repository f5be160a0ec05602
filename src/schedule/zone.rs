//! What time zones are called.

use anyhow::{Context, Result, bail};
use crab_store::text::{self, is_among};
use jiff::{Timestamp, tz::TimeZone};

/// People write "EST" in summer too, and mean the clocks of New York.
const ABBREVIATIONS: [(&str, &str); 17] = [
    ("et est edt eastern", "America/New_York"),
    ("ct cdt central", "America/Chicago"),
    ("mt mst mdt mountain", "America/Denver"),
    ("pt pst pdt pacific", "America/Los_Angeles"),
    ("akst akdt", "America/Anchorage"),
    ("hst", "Pacific/Honolulu"),
    ("brt", "America/Sao_Paulo"),
    ("utc gmt", "UTC"),
    ("bst uk", "Europe/London"),
    ("cet cest", "Europe/Paris"),
    ("eet eest", "Europe/Athens"),
    ("msk", "Europe/Moscow"),
    ("sgt", "Asia/Singapore"),
    ("jst", "Asia/Tokyo"),
    ("kst", "Asia/Seoul"),
    ("aest aedt", "Australia/Sydney"),
    ("nzst nzdt", "Pacific/Auckland"),
];
const AMBIGUOUS: &str = "ist cst ast gst sst";

/// By its name in the IANA database.
pub fn zone_named(name: &str) -> Result<TimeZone> {
    TimeZone::get(name.trim()).ok().with_context(|| format!("`{name}` is not a time zone such as Europe/Lisbon"))
}

/// By its name, the city that ends its name, a usual abbreviation, or whole hours from UTC.
pub fn zone_meant(words: &str) -> Result<TimeZone> {
    let (typed, name) = (words.trim(), text::normalize(words));
    let name = name.trim_end_matches(" time").replace(' ', "_");
    if is_among(&name, AMBIGUOUS) {
        bail!("Which time zone do you mean by {}? Several are called that, so name a city.", name.to_uppercase());
    }
    let usual = ABBREVIATIONS.iter().find(|(short, _)| is_among(&name, short)).map(|(_, zone)| (*zone).to_owned());
    // The database counts these hours westwards.
    let fixed = hours_from_utc(&name).map(|hours| format!("Etc/GMT{:+}", -i16::from(hours)));
    let zone = match usual.or(fixed) {
        Some(name) => TimeZone::get(&name).ok(),
        None => of_city(&name).or_else(|| TimeZone::get(&name).ok()),
    };
    zone.filter(|zone| zone.iana_name().is_some())
        .with_context(|| format!("Which time zone is “{typed}” in? Name one such as Europe/Lisbon."))
}

fn hours_from_utc(name: &str) -> Option<i8> {
    name.strip_prefix("utc").or(name.strip_prefix("gmt"))?.trim_end_matches(":00").parse().ok()
}

/// Nothing if cities of that name keep different times.
fn of_city(city: &str) -> Option<TimeZone> {
    let names = jiff::tz::db().available().map(|name| name.to_string());
    let is_city = |name: &String| name.rsplit_once('/').is_some_and(|(_, last)| last.eq_ignore_ascii_case(city));
    let mut names: Vec<String> = names.filter(|name| is_city(name) && name.starts_with(char::is_uppercase)).collect();
    names.sort();
    let zones: Vec<TimeZone> = names.iter().filter_map(|name| TimeZone::get(name).ok()).collect();
    let time = |zone: &TimeZone| Timestamp::UNIX_EPOCH.to_zoned_datetime(zone.clone()).datetime();
    zones.first().filter(|first| zones.iter().all(|other| time(other) == time(first))).cloned()
}

/// Removes the words that name a zone from a phrase: "EST", "Asia/Tokyo", "New York time".
pub(super) fn take(words: &mut Vec<&str>) -> Option<String> {
    let before_time = words.iter().position(|word| *word == "time").and_then(|end| {
        let mut starts = end.saturating_sub(3)..end;
        starts.find(|start| zone_meant(&words[*start..end].join(" ")).is_ok()).map(|start| start..=end)
    });
    let is_zone = |word: &&str| {
        ABBREVIATIONS.iter().any(|(short, _)| is_among(word, short))
            || is_among(word, AMBIGUOUS)
            || hours_from_utc(word).is_some()
            || (word.contains('/') && word.starts_with(char::is_alphabetic) && zone_named(word).is_ok())
    };
    let found = before_time.or_else(|| words.iter().position(is_zone).map(|at| at..=at))?;
    Some(words.drain(found).collect::<Vec<_>>().join(" "))
}
