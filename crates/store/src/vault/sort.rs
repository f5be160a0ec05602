//! What sort of note or folder something is, by the conventions of Obsidian's users and plugins.

use std::path::Path;

use crate::memory::{Note, title};
use crate::text::{self, is_among};
use crate::workspace::stem;

const PEOPLE: &str = "people person persons contacts contact personas persona contactos pessoas pessoa contatos \
                      personnes personne personen kontakte kontakt persone contatti mensen люди контакты 人物";
/// The Web Clipper's default folder and tag, and those of the plugins that sync a reading app.
const CLIPPINGS: &str = "clippings clipping clips webclips webclippings webclipper readwise readitlater \
                         readitlaterinbox omnivore raindrop instapaper wallabag hypothesis karakeep hoarder";
/// Only such tools write these properties.
const CLIPPERS_PROPERTIES: &str = "clipped date_saved kindle-sync kindle-bookid raindrop_id readwise-link";

/// "03 👥 People" is "people".
fn letters(name: &str) -> String {
    text::normalize(name).chars().filter(|character| character.is_alphabetic()).collect()
}

pub fn is_templates(folder: &str) -> bool {
    letters(folder) == "templates"
}

/// Whether a folder, tag or category of the note is among `names`.
fn is_filed_under(note: &Note, inside: &Path, names: &str) -> bool {
    let folders = inside.parent().into_iter().flatten().filter_map(|folder| folder.to_str());
    let values = ["tags", "type", "category", "categories"].into_iter().flat_map(|name| note.list(name));
    let labels = values.flat_map(|value| title::link_target(value).split(['/', '#']));
    folders.chain(labels).any(|label| is_among(&letters(label), names))
}

/// A folder of people also holds meetings, which are dated, and its own overview.
pub fn is_person(note: &Note, inside: &Path) -> bool {
    let name = stem(inside);
    is_filed_under(note, inside, PEOPLE) && !name.contains(char::is_numeric) && !is_among(&letters(&name), PEOPLE)
}

/// Whether somebody else wrote it.
pub fn is_clipping(note: &Note, inside: &Path) -> bool {
    let has_address = |name: &str| note.list(name).iter().any(|value| value.contains("://"));
    let has_byline = ["author", "published", "site", "domain"].iter().any(|name| note.text(name).is_some());
    let is_sourced = has_address("source") || (has_byline && (has_address("url") || has_address("link")));
    let is_claimed = note.text(Note::MARK).is_some() && !note.is_marked();
    note.is_marked()
        || note.text("origin") == Some("outside")
        || is_filed_under(note, inside, CLIPPINGS)
        || note.property_names().any(|name| is_among(name, CLIPPERS_PROPERTIES))
        || ["#clippings", "readwise.io/", "readwise-assets"].iter().any(|sign| note.body.contains(sign))
        || (is_sourced && !is_claimed)
}
