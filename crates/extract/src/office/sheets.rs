//! A workbook as one Markdown table for each sheet, without its empty rows and columns.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;

use anyhow::{Result, anyhow, ensure};
use calamine::{CellType, Data, ExcelDateTime, Range, Reader, SheetType, SheetVisible};
use crab_store::document::{DAMAGED, LOCKED};
use crab_store::text;

use crate::limits::MAX_CELLS;

pub fn read<'a, Workbook: Reader<Cursor<&'a [u8]>>>(bytes: &'a [u8]) -> Result<String> {
    let too_large = || format!("its sheets span more than the limit of {MAX_CELLS} cells");
    // Each format has an error type of its own, with the same names for these causes.
    let cause = |error: Workbook::Error| match format!("{error:?}") {
        name if name.starts_with("Password") => anyhow!(LOCKED),
        name if name.contains("CellLimit") => anyhow!(too_large()),
        _ => anyhow!(DAMAGED),
    };
    let mut workbook = Workbook::new(Cursor::new(bytes)).map_err(cause)?;
    let (mut markdown, mut spanned) = (String::new(), 0);
    for sheet in workbook.sheets_metadata().to_vec().into_iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        let mut rows: BTreeMap<usize, BTreeMap<usize, String>> = BTreeMap::new();
        // A program that writes a workbook may leave its formulas for Excel to work out.
        let formulas =
            placed(&workbook.worksheet_formula(&sheet.name).unwrap_or_default(), |it| Some(format!("={it}")));
        for (y, x, text) in
            formulas.into_iter().chain(placed(&workbook.worksheet_range(&sheet.name).map_err(cause)?, shown))
        {
            rows.entry(y).or_default().insert(x, text);
        }
        let columns: BTreeSet<usize> = rows.values().flat_map(BTreeMap::keys).copied().collect();
        spanned += rows.len() * columns.len();
        ensure!(spanned <= MAX_CELLS, too_large());
        for (number, row) in rows.values().enumerate() {
            let line = columns.iter().map(|x| row.get(x).map_or("", String::as_str)).collect::<Vec<_>>().join(" | ");
            let hidden = if sheet.visible == SheetVisible::Visible { "" } else { " (hidden)" };
            markdown += &match number {
                0 => format!("\n## {}{hidden}\n\n| {line} |\n|{}\n", sheet.name, " --- |".repeat(columns.len())),
                _ => format!("| {line} |\n"),
            };
        }
    }
    Ok(markdown)
}

/// The row, column and text of each cell that holds something.
fn placed<T: CellType>(range: &Range<T>, show: impl Fn(&T) -> Option<String>) -> Vec<(usize, usize, String)> {
    let (top, left) = range.start().unwrap_or_default();
    let in_table = |text: String| text::one_line(&text).replace('|', "\\|");
    range
        .used_cells()
        .filter_map(|(y, x, it)| Some((top as usize + y, left as usize + x, in_table(show(it)?))))
        .collect()
}

fn shown(value: &Data) -> Option<String> {
    Some(match value {
        // Excel shows 15 digits, which hides the error in 0.1 + 0.2.
        Data::Float(number) => format!("{number:.14e}").parse::<f64>().ok()?.to_string(),
        Data::DateTime(time) => shown_time(time),
        Data::Bool(is_true) => is_true.to_string().to_uppercase(),
        other => other.to_string(),
    })
}

fn shown_time(time: &ExcelDateTime) -> String {
    let days = time.as_f64();
    if time.is_duration() || days < 1.0 {
        let (sign, seconds) = (if days < 0.0 { "-" } else { "" }, (days.abs() * 86_400.0).round() as u64);
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match time.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}
