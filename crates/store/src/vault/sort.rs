//! What sort of note or folder something is, by the conventions of Obsidian's users and plugins.

use std::path::Path;

use crate::memory::{Note, title};
use crate::text::{self, is_among};
use crate::workspace::stem;

const PEOPLE: &str = "people person persons contacts contact personas persona contactos pessoas pessoa contatos \
                      personnes personne personen kontakte kontakt persone contatti mensen люди контакты 人物";
/// The folders and tags that the Web Clipper and the plugins of reading apps give.
const CLIPPINGS: &str = "clippings clipping webclip webclips webclippings readwise readitlater readitlaterinbox \
                         instapaper wallabag karakeep";
/// As tags, these are ordinary words.
const CLIPPERS_FOLDERS: &str = "clips omnivore raindrop hoarder";
/// Only such tools write these properties.
const CLIPPERS_PROPERTIES: &str = "clipped date_saved kindle-sync kindle-bookid raindrop_id readwise-link";

/// "03 👥 People" is "people".
fn letters(name: &str) -> String {
    text::normalize(name).chars().filter(|character| character.is_alphabetic()).collect()
}

pub fn is_templates(folder: &str) -> bool {
    letters(folder) == "templates"
}

fn is_in_folder(inside: &Path, names: &str) -> bool {
    inside.parent().into_iter().flatten().any(|folder| is_among(&letters(&folder.to_string_lossy()), names))
}

/// Whether a folder, tag or category of the note is among `names`.
fn is_filed_under(note: &Note, inside: &Path, names: &str) -> bool {
    let values = ["tags", "type", "category", "categories"].into_iter().flat_map(|name| note.list(name));
    let lines_of_tags = note.body.lines().filter(|line| line.split_whitespace().all(|word| word.starts_with('#')));
    let mut labels = values.map(title::link_target).chain(lines_of_tags).flat_map(|value| value.split(['/', '#']));
    is_in_folder(inside, names) || labels.any(|label| is_among(&letters(label), names))
}

/// Among people are also filed meetings, an overview and essays, whose titles do not look like names.
pub fn is_person(note: &Note, inside: &Path) -> bool {
    let name = stem(inside);
    let mut words = name.split(" (").next().unwrap_or_default().split(' ');
    let is_phrase = name.contains(char::is_uppercase)
        && words.any(|word| word.len() > 3 && word == word.to_lowercase() && word.starts_with(char::is_lowercase));
    let is_name = !is_phrase && !name.contains(char::is_numeric) && !is_among(&letters(&name), PEOPLE);
    is_name && is_filed_under(note, inside, PEOPLE)
}

/// Whether somebody else wrote it.
pub fn is_clipping(note: &Note, inside: &Path) -> bool {
    let has_address =
        |name: &str| note.list(name).iter().any(|value| value.contains("http://") || value.contains("https://"));
    let has_byline = ["author", "published", "site", "domain"].iter().any(|name| note.text(name).is_some());
    let is_sourced = has_address("source") || (has_byline && (has_address("url") || has_address("link")));
    let is_claimed = note.text(Note::MARK).is_some() && !note.is_marked();
    note.is_marked()
        || note.text("origin") == Some("outside")
        || is_filed_under(note, inside, CLIPPINGS)
        || is_in_folder(inside, CLIPPERS_FOLDERS)
        || note.property_names().any(|name| is_among(name, CLIPPERS_PROPERTIES))
        || ["[View Highlight](https://", "//readwise-assets."].iter().any(|sign| note.body.contains(sign))
        || (is_sourced && !is_claimed)
}
