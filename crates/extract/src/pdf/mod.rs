//! A PDF's text. hayro draws each page as a viewer would, and what it draws is read off.

mod annotations;
mod canvas;
mod damage;
mod layout;
mod string;

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use crab_store::document::Document;
use hayro_interpret::hayro_syntax::object::Dict;
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::hayro_syntax::{LoadPdfError, Pdf};
use hayro_interpret::kurbo::Affine;
use hayro_interpret::{Context, InterpreterCache, InterpreterSettings, RectExt, RenderContent, interpret_page};

use canvas::Canvas;

/// A scanner's stamp or a page number is shorter than this.
const STAMP_LETTERS: usize = 80;
const MOST_PAGES_NAMED: usize = 20;

pub fn read(bytes: Vec<u8>) -> Result<Document> {
    let has_end = bytes.windows(5).rev().take(1 << 16).any(|it| it == b"%%EOF");
    let pdf = match Pdf::new(bytes) {
        Ok(pdf) => pdf,
        Err(LoadPdfError::Decryption(_)) => bail!("the PDF is locked with a password"),
        Err(LoadPdfError::Invalid) => bail!("the PDF is damaged"),
    };
    let catalog: Dict<'_> = pdf.xref().get(pdf.xref().root_id()).unwrap_or_default();
    ensure!(
        catalog.get("NeedsRendering") != Some(true),
        "the PDF is an XFA form, which only Adobe's programs can show"
    );

    let (cache, mut texts, mut troubles) = (InterpreterCache::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (page, number) in pdf.pages().iter().zip(1..) {
        let (text, trouble) = read_page(page, &cache)?;
        texts.extend(Some(text).filter(|text| !text.trim().is_empty()));
        trouble.into_iter().for_each(|trouble| troubles.entry(trouble).or_default().push(number));
    }
    let mut gaps: Vec<String> =
        troubles.iter().map(|(trouble, pages)| format!("{trouble} on {}", named(pages))).collect();
    let promised = catalog.get::<Dict<'_>>("Pages").and_then(|pages| pages.get::<usize>("Count"));
    if !has_end || promised.is_none_or(|promised| promised > pdf.pages().len()) {
        gaps.push("the file is damaged or cut short, so pages may be missing".into());
    }
    ensure!(!texts.is_empty() || gaps.is_empty(), "the PDF holds no text that can be read: {}", gaps.join("; "));
    Ok(Document { title: None, text: texts.join("\n\n"), gaps })
}

/// Its text, and why that may not be all that it says.
fn read_page<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Result<(String, Option<&'static str>)> {
    let (has_sound_content, has_fonts) = (damage::has_sound_content(page)?, damage::has_fonts(page));
    let sheet = page.media_box().to_kurbo();
    // A field's value is read from the field, since not every program draws it.
    let settings = InterpreterSettings { render_content: RenderContent::PAGE, ..Default::default() };
    let mut canvas = Canvas::new(sheet);
    interpret_page(page, &mut Context::new(Affine::IDENTITY, sheet, cache, page.xref(), settings), &mut canvas);

    let mut letters = canvas.letters;
    let shown = letters.iter().filter(|letter| !letter.text.trim().is_empty()).count();
    let unknown = letters.iter().filter(|letter| letter.text.contains(char::REPLACEMENT_CHARACTER)).count();
    let is_pictured = if shown == 0 { canvas.pictured > 0.0 } else { canvas.pictured > 0.5 && shown < STAMP_LETTERS };
    // In place of a lost font hayro takes the codes for ASCII, which they are not if some are unknown.
    let is_garbled = unknown * 2 > shown || (unknown > 0 && !has_fonts);
    letters.retain(|letter| !is_garbled || (has_fonts && !letter.text.contains(char::REPLACEMENT_CHARACTER)));
    let trouble = match () {
        () if !has_sound_content || !has_fonts => Some("the content is damaged"),
        () if is_garbled => Some("a font does not say which letters it draws"),
        () if is_pictured || (shown == 0 && canvas.curves > 0) => Some("there is a scan or picture in place of text"),
        () => None,
    };
    Ok((layout::text(letters, annotations::of(page)), trouble))
}

/// "page 2", "pages 2, 5-9".
fn named(pages: &[usize]) -> String {
    let runs = pages.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        only => only[0].to_string(),
    });
    let mut runs: Vec<String> = runs.collect();
    if runs.len() > MOST_PAGES_NAMED {
        runs.splice(MOST_PAGES_NAMED.., ["and more".into()]);
    }
    format!("page{} {}", if pages.len() == 1 { "" } else { "s" }, runs.join(", "))
}
