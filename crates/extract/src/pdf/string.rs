//! The text of a string that is not drawn on a page.

use encoding_rs::{Encoding, UTF_8};
use hayro_interpret::hayro_syntax::object::Object;

/// From 0x80 on, where PDF's own encoding differs from Latin-1.
const SPECIAL: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

pub fn text(object: Object<'_>) -> Option<String> {
    let bytes = match object {
        Object::String(string) => string.as_bytes().to_vec(),
        Object::Name(name) => name.to_vec(),
        Object::Stream(stream) => stream.decoded_data().ok()?.into_owned(),
        Object::Number(number) => return Some(number.as_f64().to_string()),
        _ => return None,
    };
    if Encoding::for_bom(&bytes).is_some() || str::from_utf8(&bytes).is_ok() {
        return Some(UTF_8.decode(&bytes).0.replace('\0', ""));
    }
    let special = |byte: u8| SPECIAL.chars().nth(byte.checked_sub(0x80)?.into());
    Some(bytes.into_iter().map(|byte| special(byte).unwrap_or(byte.into())).collect())
}
