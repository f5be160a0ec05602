//! Which bytes of a file are somebody's words, and which are its structure.

use std::path::Path;

use crab_store::text::is_among;

const CODE: &str = "js mjs cjs jsx ts tsx py ipynb rb pl php lua r sh bash zsh fish ps1 bat rs go c h cc cpp hpp cs java kt \
                    swift sql css scss vue map lock toml yaml yml ini cfg conf base rtf";
const CODE_NAMES: &str = "Makefile Dockerfile node_modules site-packages package.json";
/// The tags, of HTML and of office documents, that end a word.
const BREAKS: &str = "p br div td th tr li dt dd h h1 h2 h3 h4 h5 h6 title option tab si c row";
/// The attributes that a page's look and working depend on.
const WIRING: &str = "class id style type rel lang charset xmlns d for role";

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Plain,
    Markdown,
    Json,
    /// Obsidian's own JSON, in which only the names of files are words.
    Settings,
    Markup,
    Code,
    Binary,
}

impl Syntax {
    /// `start` is the file's first bytes.
    pub fn of(path: &Path, start: &[u8]) -> Self {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_obsidians = path.iter().any(|part| part == ".obsidian");
        let is_template = path.starts_with("prompts") && start.windows(2).any(|pair| pair == b"{{" || pair == b"{%");
        let is_named_as_code = path.iter().any(|part| is_among(&part.to_string_lossy(), CODE_NAMES));
        match extension.as_str() {
            _ if start.contains(&0) || start.starts_with(b"%PDF") => Self::Binary,
            _ if start.starts_with(b"#!") || is_template || is_named_as_code => Self::Code,
            "json" if is_obsidians && !path.ends_with("manifest.json") => Self::Settings,
            extension if is_obsidians || is_among(extension, CODE) => Self::Code,
            "md" => Self::Markdown,
            "json" | "jsonl" | "ndjson" | "canvas" | "geojson" => Self::Json,
            "html" | "htm" | "xhtml" | "xml" | "svg" | "rels" | "gpx" | "kml" | "opml" => Self::Markup,
            _ => Self::Plain,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Text,
    /// Words inside a tag.
    Attribute,
    Structure,
    /// The end of a tag that parts words.
    Break,
}

/// Tells the class of each byte in turn.
#[derive(Default)]
pub struct Scanner {
    /// The quotation mark of the string or attribute that is open.
    quote: Option<u8>,
    is_escaped: bool,
    /// For each level of JSON that is open, a bit that says whether it is an object.
    objects: u128,
    is_value: bool,
    is_in_tag: bool,
    /// The start of the open tag's name, and of the last word in it.
    tag: String,
    word: String,
    is_named: bool,
    /// Inside a script or a style.
    is_raw: bool,
}

impl Scanner {
    pub fn class(&mut self, syntax: Syntax, byte: u8) -> Class {
        match syntax {
            Syntax::Plain | Syntax::Markdown => Class::Text,
            Syntax::Json | Syntax::Settings => self.json(byte),
            Syntax::Markup => self.markup(byte),
            Syntax::Code | Syntax::Binary => Class::Structure,
        }
    }

    fn json(&mut self, byte: u8) -> Class {
        let (was_escaped, is_in_object) = (std::mem::take(&mut self.is_escaped), self.objects & 1 == 1);
        match byte {
            b'"' if !was_escaped => self.quote = self.quote.xor(Some(byte)),
            _ if self.quote.is_some() => {
                self.is_escaped = byte == b'\\' && !was_escaped;
                return if is_in_object && !self.is_value { Class::Structure } else { Class::Text };
            }
            b'{' | b'[' => (self.objects, self.is_value) = (self.objects << 1 | u128::from(byte == b'{'), false),
            b'}' | b']' => self.objects >>= 1,
            b':' | b',' => self.is_value = byte == b':',
            _ => {}
        }
        Class::Structure
    }

    fn markup(&mut self, byte: u8) -> Class {
        match byte {
            b'<' if self.quote.is_none() => *self = Self { is_in_tag: true, is_raw: self.is_raw, ..Self::default() },
            _ if !self.is_in_tag => return if self.is_raw { Class::Structure } else { Class::Text },
            _ if self.quote == Some(byte) => (self.quote, self.word) = (None, String::new()),
            _ if self.quote.is_some() => return if self.is_value { Class::Attribute } else { Class::Structure },
            b'>' => return self.end_tag(),
            // A comment, or the character data of XML.
            _ if !self.is_raw && is_among(&self.tag, "!-- ![cdata[") => return Class::Attribute,
            _ if self.tag.is_empty() && !byte.is_ascii_alphabetic() && !b"/!?".contains(&byte) => {
                self.is_in_tag = false
            }
            b'"' | b'\'' if !self.is_raw => {
                let is_wiring = is_among(&self.word, WIRING) || self.word.starts_with("on");
                (self.quote, self.is_value) = (Some(byte), !is_wiring);
            }
            b'=' => {}
            _ if byte.is_ascii_whitespace() => (self.is_named, self.word) = (true, String::new()),
            _ => {
                let name = if self.is_named { &mut self.word } else { &mut self.tag };
                name.extend((name.len() < 16).then(|| char::from(byte.to_ascii_lowercase())));
            }
        }
        Class::Structure
    }

    fn end_tag(&mut self) -> Class {
        self.is_in_tag = false;
        let name = self.tag.trim_matches('/').rsplit(':').next().unwrap_or_default();
        if is_among(name, "script style") {
            self.is_raw = !self.tag.contains('/') && self.word != "/";
        }
        if is_among(name, BREAKS) { Class::Break } else { Class::Structure }
    }
}
