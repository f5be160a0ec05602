//! What was filled into a page's form, and the comments on it.

use crab_store::text::one_line;
use hayro_interpret::RectExt;
use hayro_interpret::hayro_syntax::object::{Array, Dict, Object, Rect};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Point, Vec2};

use super::layout::Letter;
use super::string;

const HIDDEN: u32 = 1 << 1;
const PASSWORD: u32 = 1 << 13;
const PUSH_BUTTON: u32 = 1 << 16;
const SIZE: f64 = 10.0;
/// A field's parents may form a circle.
const MOST_PARENTS: usize = 32;

/// Each is one long letter, which stands where a first line of text would in its box.
pub fn of(page: &Page<'_>) -> Vec<Letter> {
    let read = |annotation: Dict<'_>| {
        let text = match text(&annotation, "Subtype")?.as_str() {
            _ if annotation.get::<u32>("F").unwrap_or(0) & HIDDEN != 0 => return None,
            "Widget" => field(&annotation)?,
            "Link" | "Popup" => return None,
            "FreeText" => text(&annotation, "Contents")?,
            _ => format!("Comment: {}", text(&annotation, "Contents")?),
        };
        let area = annotation.get::<Rect>("Rect")?.to_kurbo().abs();
        let origin = Point::new(area.x0, (area.center().y - SIZE / 3.0).max(area.y1 - 1.5 * SIZE));
        Some(Letter::new(format!(" [{text}] "), origin, Vec2::new(1.0, 0.0), area.width(), SIZE))
    };
    page.raw().get::<Array<'_>>("Annots").iter().flat_map(Array::filter_iter::<Dict<'_>>).filter_map(read).collect()
}

fn text(dictionary: &Dict<'_>, key: &str) -> Option<String> {
    Some(one_line(&string::text(dictionary.get(key)?)?)).filter(|text| !text.is_empty())
}

fn field(widget: &Dict<'_>) -> Option<String> {
    let family = || std::iter::successors(Some(widget.clone()), |it| it.get::<Dict<'_>>("Parent")).take(MOST_PARENTS);
    let inherited = |key: &str| family().find_map(|it| text(&it, key));
    let flags = family().find_map(|it| it.get::<u32>("Ff")).unwrap_or(0);
    let value = match inherited("FT").as_deref() {
        _ if flags & (PASSWORD | PUSH_BUTTON) != 0 => return None,
        Some("Btn") => {
            // Each button of a group has a state of its own name, and the group's value is one of them.
            let states = widget.get::<Dict<'_>>("AP").and_then(|it| it.get::<Dict<'_>>("N"));
            let chosen = inherited("V").or_else(|| text(widget, "AS")).filter(|state| state != "Off");
            match chosen.filter(|state| {
                states.is_none_or(|it| it.contains_key(state)) || text(widget, "AS").as_ref() == Some(state)
            }) {
                Some(state) => format!("☒ {state}"),
                None => "☐".into(),
            }
        }
        _ => {
            let options = family().find_map(|it| it.get::<Array<'_>>("Opt"));
            let pairs: Vec<_> = options.iter().flat_map(Array::filter_iter::<Object<'_>>).map(texts).collect();
            let shown = |value: String| {
                pairs.iter().find(|it| it.first() == Some(&value)).and_then(|it| it.last().cloned()).unwrap_or(value)
            };
            let values: Vec<_> = texts(family().find_map(|it| it.get("V"))?).into_iter().map(shown).collect();
            Some(one_line(&values.join(", "))).filter(|value| !value.is_empty())?
        }
    };
    Some(inherited("T").map(|name| name + ": ").unwrap_or_default() + &value)
}

fn texts(one_or_many: Object<'_>) -> Vec<String> {
    match one_or_many {
        Object::Array(many) => many.filter_iter::<Object<'_>>().filter_map(string::text).collect(),
        one => string::text(one).into_iter().collect(),
    }
}
