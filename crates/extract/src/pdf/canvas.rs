//! Where hayro draws a page. It keeps the letters, and notes how much is pictures.

use hayro_interpret::font::{Glyph, GlyphRun};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::object::Dict;
use hayro_interpret::kurbo::{BezPath, PathEl, Point, Rect, Vec2};
use hayro_interpret::{BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, SoftMask};
use unicode_normalization::UnicodeNormalization;

use super::layout::Letter;
use super::string;

const UNITS_PER_EM: f64 = 1000.0;

#[derive(Default)]
pub struct Canvas {
    pub letters: Vec<Letter>,
    /// The share of the sheet that images cover.
    pub pictured: f64,
    /// Text that was turned into outlines has many.
    pub curves: usize,
    sheet: Rect,
    /// For each open stretch, the text that it says its glyphs stand for, and the first of them.
    stretches: Vec<Option<(String, usize)>>,
}

impl Canvas {
    pub fn new(sheet: Rect) -> Self {
        Self { sheet, ..Self::default() }
    }
}

/// Fonts name a glyph by its shape, such as a ligature or a radical, where a reader would type plain letters.
fn as_typed(text: &str) -> String {
    let typed = |character: char| match character {
        '\u{2f00}'..='\u{2fdf}' | '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' => character.nfkc().collect(),
        '\u{ad}' => "-".into(),
        // The bullets of Symbol and Wingdings.
        '\u{f0b7}' | '\u{f0a7}' => "•".into(),
        _ if character.is_whitespace() => " ".into(),
        '\0'..='\u{1f}' | '\u{e000}'..='\u{f8ff}' => char::REPLACEMENT_CHARACTER.into(),
        _ => String::from(character),
    };
    text.chars().map(typed).collect()
}

impl<'a> Device<'a> for Canvas {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        let advance = |glyph: &Glyph<'_>| match glyph {
            _ if run.writing_mode() == WritingMode::Vertical => UNITS_PER_EM,
            Glyph::Outline(glyph) => glyph.advance_width().unwrap_or_default().into(),
            Glyph::Type3(glyph) => glyph.advance_width().unwrap_or_default().into(),
        };
        // A bitmap font has units of its own.
        let bitmaps = run.glyphs().iter().filter(|glyph| matches!(***glyph, Glyph::Type3(_)));
        let em = bitmaps.map(|glyph| advance(glyph)).fold(UNITS_PER_EM, f64::max);
        for glyph in run.glyphs() {
            let [a, b, c, d, x, y] = (props.transform * glyph.transform()).as_coeffs();
            let (right, up, origin) = (Vec2::new(a, b), Vec2::new(c, d), Point::new(x, y));
            let ahead = if run.writing_mode() == WritingMode::Vertical { -up } else { right };
            let text = match glyph.as_unicode() {
                Some(BfString::Char(character)) => character.into(),
                Some(BfString::String(text)) => text,
                None => char::REPLACEMENT_CHARACTER.into(),
            };
            let size = em * up.hypot();
            if self.sheet.inflate(size, size).contains(origin) && size > 0.0 && ahead.hypot() > 0.0 {
                self.letters.push(Letter::new(
                    as_typed(&text),
                    origin,
                    ahead.normalize(),
                    advance(glyph) * ahead.hypot(),
                    size,
                ));
            }
        }
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let actual = properties.and_then(|it| string::text(it.get("ActualText")?));
        self.stretches.push(actual.map(|text| (as_typed(&text), self.letters.len())));
    }

    fn end_marked_content(&mut self) {
        let Some((text, first)) = self.stretches.pop().flatten() else { return };
        let whole = self.letters.drain(first..).reduce(|whole, next| Letter { end: whole.end.max(next.end), ..whole });
        self.letters.extend(whole.map(|whole| Letter { text, ..whole }));
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = f64::from(image.width()) * f64::from(image.height());
        self.pictured += props.transform.determinant().abs() * pixels / self.sheet.area();
    }

    fn draw_path(&mut self, path: &BezPath, _: DrawProps<'a>, _: &DrawMode) {
        self.curves += path.iter().filter(|part| matches!(part, PathEl::CurveTo(..))).count();
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}

    fn pop_transparency_group(&mut self) {}
}
