//! Values as people write them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo, tz::TimeZone};
use serde::de::{Deserialize, Deserializer, Error, IntoDeserializer, SeqAccess, Visitor, value::SeqAccessDeserializer};

/// A section that is read elsewhere.
pub fn skipped<'de, D: Deserializer<'de>, T: Default>(input: D) -> Result<T, D::Error> {
    serde::de::IgnoredAny::deserialize(input).map(|_| T::default())
}

/// A key with nothing under it, as when all its lines are commented out, is like no key.
pub fn section<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

/// A list, one value, values between commas, or nothing.
pub fn list<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    struct List;
    impl<'de> Visitor<'de> for List {
        type Value = Vec<String>;

        fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            out.write_str("a name or a list of names")
        }
        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(Vec::new())
        }
        fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
            Ok(vec![number.to_string()])
        }
        fn visit_bool<E>(self, is_on: bool) -> Result<Self::Value, E> {
            Ok(vec![if is_on { "on" } else { "off" }.into()])
        }
        fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
            Ok(text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect())
        }
        fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(items))
        }
    }
    input.deserialize_any(List)
}

/// `30m`, `2 hours`, `1d`. A bare number is refused, since its unit is anyone's guess.
pub fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(input)?;
    let length = || {
        let span: Span = text.to_lowercase().parse().ok()?;
        let length = Duration::try_from(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?).ok()?;
        (length <= Duration::from_hours(24 * 366)).then_some(length)
    };
    length()
        .ok_or_else(|| Error::custom(format!("`{text}` is not a length of time up to a year, such as 90s, 30m or 2h")))
}

pub fn optional_duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    Option::<String>::deserialize(input)?.map(|text| duration(text.into_deserializer())).transpose()
}

/// Bytes, from `512M`, `2 GiB` or `1.5GB`. Every unit is a power of 1,024, as is usual for memory.
pub fn size<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    let text = String::deserialize(input)?;
    let bytes = || {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
        let units = ["k", "m", "g", "t"];
        let power = units.iter().position(|it| *it == unit.to_lowercase().trim_end_matches(['i', 'b']))?;
        Some(number.trim().parse::<f64>().ok()? * 1024_f64.powi(power as i32 + 1)).filter(|bytes| *bytes >= 1.0)
    };
    bytes()
        .map(|bytes| bytes as u64)
        .ok_or_else(|| Error::custom(format!("`{text}` is not a size such as 512MiB or 2GiB")))
}

pub fn zone<'de, D: Deserializer<'de>>(input: D) -> Result<Option<TimeZone>, D::Error> {
    let named = |name: String| {
        TimeZone::get(name.trim())
            .map_err(|_| Error::custom(format!("`{name}` is not a time zone such as Europe/Lisbon")))
    };
    Option::<String>::deserialize(input)?.map(named).transpose()
}

/// One of a set of words, in any letter case.
pub fn word<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(input)?.to_lowercase().into_deserializer())
}

pub fn optional_word<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Option<T>, D::Error> {
    Option::<String>::deserialize(input)?.map(|text| word(text.into_deserializer())).transpose()
}

/// With or without quotation marks.
pub fn yes_or_no<'de, D: Deserializer<'de>>(input: D) -> Result<Option<bool>, D::Error> {
    let read = |word: String| match word.to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err(Error::custom(format!("`{word}` is neither true nor false"))),
    };
    Option::<String>::deserialize(input)?.map(read).transpose()
}
