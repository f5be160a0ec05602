//! Making each table a plain grid, which is all that Markdown has.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use dom_query::{Document as Dom, NodeRef, Selection};

use crate::limits::MAX_CELLS;

/// Browsers take no wider span.
const MAX_COLSPAN: usize = 1000;
/// A cell's text is repeated in the places that it spans, unless it is longer than this.
const MAX_REPEATED_BYTES: usize = 200;

/// A cell, and the row and column at which it starts.
type Slot<'a> = Option<(NodeRef<'a>, usize, usize)>;

pub fn make_plain(dom: &Dom) -> Result<()> {
    let mut cells = 0;
    for table in dom.select("table").nodes() {
        for caption in table.children().iter().filter(|child| child.has_name("caption")) {
            caption.rename("p");
            table.insert_before(caption);
        }
        let rows: Vec<_> = table.children_it(false).flat_map(|section| named(&section, &["tr"])).collect();
        let has_headings = rows.iter().any(|row| !named(row, &["th"]).is_empty());
        let is_layout = table.is("[role=presentation], td table, th table")
            || rows.iter().all(|row| named(row, &["td", "th"]).len() < 2)
            || (!has_headings && Selection::from(*table).select("table, pre").exists());
        if is_layout {
            rows.iter().flat_map(|row| named(row, &["td", "th"])).chain(rows.clone()).for_each(|it| it.rename("div"));
            table.rename("div");
        } else {
            // dom_query writes a table inside one of these as bare text.
            let wrappers = table.ancestors(None).into_iter().filter(|it| it.is("ul, ol, li, b, strong, em, i, code"));
            wrappers.for_each(|wrapper| wrapper.rename("div"));
            fill(dom, &rows, &grid(&rows, &mut cells)?);
        }
    }
    // A row has to stay on one line.
    dom.select(":is(td, th) :is(ul, ol, li, pre, blockquote, hr, h1, h2, h3, h4, h5, h6)").rename("div");
    Ok(())
}

fn named<'a>(parent: &NodeRef<'a>, names: &[&str]) -> Vec<NodeRef<'a>> {
    parent.children_it(false).filter(|child| names.iter().any(|name| child.has_name(name))).collect()
}

fn grid<'a>(rows: &[NodeRef<'a>], cells: &mut usize) -> Result<Vec<Vec<Slot<'a>>>> {
    let (mut grid, mut width): (Vec<Vec<Slot<'a>>>, usize) = (vec![Vec::new(); rows.len()], 0);
    let section = |row: &NodeRef<'_>| row.parent().map(|it| it.id);
    for (y, row) in rows.iter().enumerate() {
        let mut x = 0;
        for cell in named(row, &["td", "th"]) {
            let span = |name| cell.attr(name).and_then(|it| it.trim().parse::<usize>().ok()).unwrap_or(1);
            x += grid[y].iter().skip(x).take_while(|slot| slot.is_some()).count();
            let end = x + span("colspan").clamp(1, MAX_COLSPAN);
            width = width.max(end);
            ensure!(*cells + width * rows.len() <= MAX_CELLS, "its tables are over the limit of {MAX_CELLS} cells");
            let most = Some(span("rowspan")).filter(|most| *most > 0).unwrap_or(usize::MAX);
            let height = rows[y..].iter().take(most).take_while(|below| section(below) == section(row)).count();
            for line in &mut grid[y..y + height] {
                line.resize(line.len().max(end), None);
                line[x..end].fill(Some((cell, y, x)));
            }
            x = end;
        }
    }
    *cells += width * rows.len();
    Ok(grid)
}

/// Gives each row one cell for each column in which any cell starts.
fn fill(dom: &Dom, rows: &[NodeRef<'_>], grid: &[Vec<Slot<'_>>]) {
    let columns: BTreeSet<usize> = grid.iter().flatten().flatten().map(|slot| slot.2).collect();
    for (y, (row, line)) in rows.iter().zip(grid).enumerate() {
        let is_one_cell = named(row, &["td", "th"]).len() == 1 && line.iter().flatten().all(|slot| slot.1 == y);
        row.remove_children();
        for &x in &columns {
            let cell = match line.get(x).copied().flatten() {
                Some((cell, top, left)) if (top, left) == (y, x) => cell,
                slot => {
                    let copy = dom.tree.new_element("td");
                    let text = slot.filter(|_| !is_one_cell).map(|slot| slot.0.text());
                    copy.set_text(text.filter(|text| text.len() <= MAX_REPEATED_BYTES).unwrap_or_default());
                    copy
                }
            };
            // Markdown needs a heading, and the first row is more often one than not.
            cell.rename(if y == 0 { "th" } else { "td" });
            row.append_child(&cell);
        }
    }
}
