//! What an event says, apart from when it is.

use crab_store::text;

use crate::lines::{Component, Line};

/// On an event that a model worded after it had read outside content.
pub const MARK: &str = "X-CRAB-OUTSIDE";
const TITLE_TOKENS: usize = 60;
const NAME_TOKENS: usize = 15;
const DESCRIPTION_TOKENS: usize = 300;

#[derive(Clone, Debug, PartialEq)]
pub struct Guest {
    /// What the server knows them by, in lower case. iCloud has a path here, and their address beside it.
    pub id: String,
    /// In lower case.
    pub address: String,
    pub name: Option<String>,
    pub has_declined: bool,
}

#[derive(Debug, Default)]
pub struct Details {
    pub title: String,
    pub location: String,
    pub description: String,
    pub organizer: Option<Guest>,
    pub attendees: Vec<Guest>,
    /// It does not take up the owner's time.
    pub is_free: bool,
    pub is_cancelled: bool,
    pub is_marked: bool,
}

impl Guest {
    fn read(line: &Line) -> Self {
        let id = line.value().to_lowercase().trim_start_matches("mailto:").to_owned();
        let address = line.parameter("EMAIL").filter(|_| !id.contains('@')).map_or(id.clone(), str::to_lowercase);
        let address = text::label(&address, TITLE_TOKENS);
        let name = line.parameter("CN").map(|name| text::label(name, NAME_TOKENS));
        let has_declined = line.parameter("PARTSTAT").is_some_and(|it| it.eq_ignore_ascii_case("DECLINED"));
        Self { name: name.filter(|name| !name.is_empty() && name.to_lowercase() != address), id, address, has_declined }
    }
}

impl std::fmt::Display for Guest {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.name.as_ref().unwrap_or(&self.address))
    }
}

impl Details {
    pub(super) fn read(event: &Component) -> Self {
        let says =
            |name: &str, word: &str| event.line(name).is_some_and(|line| line.value().eq_ignore_ascii_case(word));
        Self {
            title: text::label(&event.words("SUMMARY"), TITLE_TOKENS),
            location: text::label(&event.words("LOCATION"), TITLE_TOKENS),
            description: text::label(&event.words("DESCRIPTION"), DESCRIPTION_TOKENS),
            organizer: event.line("ORGANIZER").map(Guest::read),
            attendees: event.all("ATTENDEE").map(Guest::read).collect(),
            is_free: says("TRANSP", "TRANSPARENT"),
            is_cancelled: says("STATUS", "CANCELLED"),
            is_marked: event.line(MARK).is_some() || event.all("ORGANIZER").count() > 1,
        }
    }

    /// Those in it whose address is none of the `owners`, each once.
    pub fn others(&self, owners: &[String]) -> Vec<&Guest> {
        let is_attendee = |guest: &&Guest| self.attendees.iter().any(|it| it.address == guest.address);
        let all = self.organizer.iter().filter(|it| !is_attendee(it)).chain(&self.attendees);
        all.filter(|guest| !owners.contains(&guest.id)).collect()
    }
}
