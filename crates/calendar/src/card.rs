//! A person in the address book, from a vCard of version 2.1, 3 or 4.

use crab_store::text;
use jiff::civil::Date;

use crate::lines::{self, Component, Line};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Card {
    pub name: String,
    pub nicknames: Vec<String>,
    /// In lower case.
    pub emails: Vec<String>,
    pub phones: Vec<String>,
    pub addresses: Vec<String>,
    /// Their firm and job.
    pub work: String,
    pub note: String,
    /// In the year 2000 if no year is given.
    pub birthday: Option<Date>,
    pub has_birth_year: bool,
}

fn joined(fields: impl IntoIterator<Item = String>, by: &str) -> String {
    let fields = fields.into_iter().map(|field| text::one_line(&field)).filter(|field| !field.is_empty());
    fields.collect::<Vec<_>>().join(by)
}

/// Apple writes the year 1604 where it has none.
fn birthday(line: &Line) -> Option<(Date, bool)> {
    let digits = line.value().split('T').next()?.replace('-', "");
    let (year, day) = digits.split_at_checked(digits.len().checked_sub(4)?)?;
    let has_year =
        year.len() == 4 && !["1604", "0000"].contains(&year) && line.parameter("X-APPLE-OMIT-YEAR").is_none();
    let is_whole = year.len() == 4 || line.value().starts_with("--");
    let born = Date::strptime("%Y%m%d", format!("{}{day}", if has_year { year } else { "2000" })).ok()?;
    is_whole.then_some((born, has_year))
}

impl Card {
    fn read(card: &Component) -> Option<Self> {
        let is_group =
            ["KIND", "X-ADDRESSBOOKSERVER-KIND"].iter().any(|it| card.words(it).eq_ignore_ascii_case("group"));
        let all = |name| card.all(name).map(|line| text::one_line(&line.words()));
        let fields = |name| card.line(name).map(Line::fields).unwrap_or_default();
        let parts = fields("N");
        let in_parts = joined([1, 2, 0].into_iter().filter_map(|at| parts.get(at).cloned()), " ");
        let work = joined(fields("ORG").into_iter().chain(all("TITLE")), ", ");
        let names = all("FN").chain([in_parts, work.clone()]).chain(all("EMAIL"));
        let born = card.line("BDAY").and_then(birthday);
        Some(Self {
            name: names.into_iter().find(|name| !name.is_empty()).filter(|_| !is_group)?,
            nicknames: all("NICKNAME").flat_map(|it| it.split(',').map(text::one_line).collect::<Vec<_>>()).collect(),
            emails: all("EMAIL").map(|it| it.to_lowercase().trim_start_matches("mailto:").into()).collect(),
            phones: all("TEL").map(|it| it.trim_start_matches("tel:").into()).collect(),
            addresses: card.all("ADR").map(|line| joined(line.fields(), ", ")).filter(|it| !it.is_empty()).collect(),
            work,
            note: text::clip(&text::one_line(&card.words("NOTE")), 100),
            birthday: born.map(|(day, _)| day),
            has_birth_year: born.is_some_and(|(_, has_year)| has_year),
        })
    }

    pub fn all_in(text: &str) -> Vec<Self> {
        lines::read(text).iter().filter(|card| card.name == "VCARD").filter_map(Self::read).collect()
    }
}

impl std::fmt::Display for Card {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let born = self.birthday.map(|day| day.strftime(if self.has_birth_year { "%-d %B %Y" } else { "%-d %B" }));
        let parts = [
            ("also called", self.nicknames.join(", ")),
            ("work", if self.work == self.name { String::new() } else { self.work.clone() }),
            ("phone", self.phones.join(", ")),
            ("email", self.emails.join(", ")),
            ("address", self.addresses.join(" / ")),
            ("birthday", born.map(|day| day.to_string()).unwrap_or_default()),
            ("note", self.note.clone()),
        ];
        out.write_str(&self.name)?;
        parts.iter().filter(|part| !part.1.is_empty()).try_for_each(|(what, it)| write!(out, "; {what}: {it}"))
    }
}
