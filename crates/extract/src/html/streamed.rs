//! A streamed page sends placeholders first, and then hidden parts that a script moves into their places.

use std::collections::HashMap;

use dom_query::{Document as Dom, NodeData, NodeRef};

pub fn assemble(dom: &Dom) {
    let named = dom.select("[id]");
    let by_id: HashMap<String, &NodeRef<'_>> =
        named.nodes().iter().map(|it| (it.attr_or("id", "").into(), it)).collect();
    for part in named.nodes() {
        let id = part.attr_or("id", "");
        // React's part S:1 belongs at the boundary B:1 or the placeholder P:1.
        let Some((prefix, number)) = id.rsplit_once("S:") else { continue };
        let place = ["B", "P"].iter().find_map(|kind| by_id.get(&format!("{prefix}{kind}:{number}")));
        if let Some(place) = place.filter(|place| place.ancestors_it(None).all(|above| above.id != part.id)) {
            remove_fallback(place);
            part.children().iter().for_each(|child| place.insert_before(child));
            place.remove_from_parent();
        }
    }
    // A browser shows these templates without any script.
    for template in dom.select("template[shadowrootmode]").nodes() {
        let content = template.element_ref().and_then(|it| it.template_contents);
        let children = content.map(|content| dom.tree.children_of(&content)).unwrap_or_default();
        children.iter().for_each(|child| template.insert_before(child));
    }
}

/// Comments mark a boundary: `$?` before it, and `/$` after what is shown meanwhile.
fn remove_fallback(place: &NodeRef<'_>) {
    let step = |node: &NodeRef<'_>| {
        node.query_or(0, |node| match &node.data {
            NodeData::Comment { contents } => i32::from(contents.starts_with('$')) - i32::from(&**contents == "/$"),
            _ => 0,
        })
    };
    let before = std::iter::successors(place.prev_sibling(), NodeRef::prev_sibling);
    let mut marks = before.filter(|node| !node.is_text() || node.is_nonempty_text());
    let mut depth = marks.next().filter(|_| !place.attr_or("id", "").contains("P:")).map_or(0, |mark| step(&mark));
    while let Some(next) = place.next_sibling().filter(|next| depth > 0 && depth + step(next) > 0) {
        depth += step(&next);
        next.remove_from_parent();
    }
}
