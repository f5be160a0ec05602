//! Damage to a page that hayro passes over in silence, as a viewer should.

use std::io::{self, ErrorKind, Read};

use anyhow::{Result, ensure};
use flate2::read::ZlibDecoder;
use hayro_interpret::hayro_syntax::Filter;
use hayro_interpret::hayro_syntax::object::{Array, Dict, Stream};
use hayro_interpret::hayro_syntax::page::Page;

use crate::limits::{MAX_UNPACKED, too_large};

pub fn has_sound_content(page: &Page<'_>) -> Result<bool> {
    let several = page.raw().get::<Array<'_>>("Contents");
    let streams = several.iter().flat_map(Array::filter_iter::<Stream<'_>>).chain(page.raw().get("Contents"));
    let (mut left, mut is_sound) = (MAX_UNPACKED, true);
    for stream in streams.filter(|stream| stream.filters().first() == Some(&Filter::FlateDecode)) {
        let packed = stream.raw_data();
        let mut unpacked = ZlibDecoder::new(&*packed).take(left);
        // Some programs leave out the checksum at the end.
        is_sound &=
            io::copy(&mut unpacked, &mut io::sink()).err().is_none_or(|it| it.kind() == ErrorKind::UnexpectedEof);
        left = unpacked.limit();
        ensure!(left > 0, too_large());
    }
    Ok(is_sound && (page.page_stream().is_some() || !page.raw().contains_key("Contents")))
}

pub fn has_fonts(page: &Page<'_>) -> bool {
    let fonts = &page.resources().fonts;
    fonts.keys().all(|name| fonts.get::<Dict<'_>>(name).is_some())
}
