//! Finding the markup in a text.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::doubts::{self, Found};
use super::tree::{self, Edit, Node, Style};

type Edits = Vec<(Range<usize>, Edit)>;

pub fn read(markdown: &str) -> Vec<Node> {
    let mut source = crab_store::text::with_lf(markdown);
    source.retain(|it| !it.is_control() || matches!(it, '\n' | '\t'));
    let has_signs = source.lines().any(|line| line.trim_start().starts_with("+ "));
    let mut finder = Finder { source: &source, has_signs, edits: Vec::new(), styles: Vec::new() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let events: Vec<_> = Parser::new_ext(&source, options).into_offset_iter().collect();
    // For each open tag: the styles that were open before it, and the edits that end it.
    let mut open: Vec<(usize, Edits)> = Vec::new();
    for (at, (event, range)) in events.iter().enumerate() {
        match event {
            Event::Start(tag) => open.push((finder.styles.len(), finder.start(tag, range.clone(), &events[at + 1..]))),
            Event::End(_) => {
                let (styles, ending) = open.pop().unwrap_or_default();
                finder.styles.truncate(styles);
                finder.edits.extend(ending);
            }
            Event::Code(code) => finder.code(code, range.clone()),
            _ => {}
        }
    }
    tree::build(&source, finder.edits)
}

type Events<'a> = [(Event<'a>, Range<usize>)];

/// Where each of the parts stands that the tag just before these events holds itself.
fn parts<'a>(following: &'a Events<'_>) -> impl Iterator<Item = Range<usize>> + 'a {
    let depths = following.iter().scan(0usize, |depth, (event, range)| {
        let is_part = *depth == 0;
        match event {
            Event::Start(_) => *depth += 1,
            Event::End(_) => *depth = depth.checked_sub(1)?,
            _ => {}
        }
        Some(is_part.then(|| range.clone()))
    });
    depths.flatten()
}

struct Finder<'a> {
    source: &'a str,
    /// Beside a `+`, a `-` is no mere bullet.
    has_signs: bool,
    edits: Edits,
    /// None is open twice, which keeps the tree shallow.
    styles: Vec<Style>,
}

impl<'a> Finder<'a> {
    fn text(&self, range: Range<usize>) -> &'a str {
        self.source.get(range).unwrap_or_default()
    }

    fn found(&self, range: Range<usize>) -> Found<'a> {
        let (before, after) = (self.text(0..range.start), self.text(range.end..self.source.len()));
        Found { before, source: self.text(range), after }
    }

    /// Without the white space at its ends.
    fn trimmed(&self, range: Range<usize>) -> Range<usize> {
        let text = self.text(range.clone());
        let start = range.start + text.len() - text.trim_start().len();
        start..start + text.trim().len()
    }

    fn put(&mut self, range: Range<usize>, text: &str) {
        self.edits.push((range, Edit::Put(text.into())));
    }

    /// Gives `inner` a style, and drops the rest of `whole`. Returns the edits that end it.
    fn style(&mut self, style: Style, whole: Range<usize>, inner: Range<usize>) -> Edits {
        let (opening, closing) = (whole.start..inner.start, inner.end..whole.end);
        if self.styles.contains(&style) {
            self.put(opening, "");
            return vec![(closing, Edit::Put(String::new()))];
        }
        self.styles.push(style);
        self.edits.push((opening, Edit::Open(style)));
        vec![(closing, Edit::Close)]
    }

    fn start(&mut self, tag: &Tag<'_>, range: Range<usize>, following: &Events<'_>) -> Edits {
        let whole = self.trimmed(range.clone());
        let ending = match tag {
            Tag::Emphasis => self.stress(Style::Italic, 1, range),
            Tag::Strong => self.stress(Style::Bold, 2, range),
            Tag::Strikethrough if self.text(whole.clone()).starts_with("~~") => self.stress(Style::Struck, 2, range),
            Tag::Heading { .. } => self.heading(whole),
            Tag::BlockQuote(_) => self.quotation(whole),
            Tag::CodeBlock(CodeBlockKind::Fenced(_)) => self.block_of_code(whole, parts(following)),
            Tag::Item => self.bullet(whole),
            Tag::Link { link_type: LinkType::Autolink, .. } => self.address(range),
            Tag::Link { link_type: LinkType::Inline, dest_url, .. }
            | Tag::Image { link_type: LinkType::Inline, dest_url, .. } => self.link(range, dest_url, following),
            Tag::Table(_) if is_whole_table(self.source, following) => {
                Some(self.style(Style::Table, whole.clone(), whole))
            }
            Tag::TableHead | Tag::TableRow => self.part_of(Style::Table, Style::Row, whole),
            // One that a short row lacks.
            Tag::TableCell if range.is_empty() && !self.found(range.clone()).before.ends_with('|') => None,
            Tag::TableCell => self.part_of(Style::Row, Style::Cell, whole),
            _ => None,
        };
        ending.unwrap_or_default()
    }

    fn part_of(&mut self, outer: Style, style: Style, range: Range<usize>) -> Option<Edits> {
        (self.styles.last() == Some(&outer)).then(|| self.style(style, range.clone(), range))
    }

    fn stress(&mut self, style: Style, width: usize, range: Range<usize>) -> Option<Edits> {
        let is_inner = self.styles.iter().any(|it| matches!(it, Style::Bold | Style::Italic | Style::Struck));
        self.found(range.clone()).is_stress(width, is_inner).then_some(())?;
        let inner = range.start + width..range.end - width;
        if style != Style::Struck {
            return Some(self.style(style, range, inner));
        }
        let ending = self.style(style, range.clone(), range.clone());
        self.edits.push((range.start..inner.start, Edit::Marks));
        Some([(inner.end..range.end, Edit::Marks)].into_iter().chain(ending).collect())
    }

    fn code(&mut self, code: &str, range: Range<usize>) {
        if self.found(range.clone()).is_code() && !self.text(range.clone()).contains('\n') {
            let (start, end) = (range.start..range.start, range.end..range.end);
            self.edits.extend([(start, Edit::Open(Style::Code)), (range, Edit::Put(code.into())), (end, Edit::Close)]);
        }
    }

    fn heading(&mut self, whole: Range<usize>) -> Option<Edits> {
        let line = self.text(whole.clone());
        let rest = line.trim_start_matches('#');
        let title = rest.strip_prefix(' ')?.trim_start();
        doubts::is_heading(line.len() - rest.len(), title)
            .then(|| self.style(Style::Bold, whole.clone(), whole.end - title.len()..whole.end))
    }

    fn quotation(&mut self, whole: Range<usize>) -> Option<Edits> {
        let source = self.text(whole.clone());
        (self.found(whole.clone()).opens_line(&[' ', '\t']) && doubts::is_quotation(source)).then_some(())?;
        let (ending, mut at) = (self.style(Style::Quote, whole.clone(), whole.clone()), whole.start);
        for line in source.split_inclusive('\n') {
            let words = line.trim_start().strip_prefix('>').unwrap_or(line);
            let marks = line.len() - words.strip_prefix(' ').unwrap_or(words).len();
            self.edits.push((at..at + marks, Edit::Marks));
            at += line.len();
        }
        Some(ending)
    }

    /// What stands between its `lines` is the indent of a list around it, which would spoil a copy.
    fn block_of_code(&mut self, whole: Range<usize>, lines: impl Iterator<Item = Range<usize>>) -> Option<Edits> {
        doubts::fence(self.text(whole.clone()).lines().next()?)?;
        let lines: Vec<_> = lines.collect();
        let (start, last) = (lines.first()?.start, lines.last()?);
        let end = (last.end - usize::from(self.text(last.clone()).ends_with('\n'))).min(whole.end);
        (!self.text(start..end).trim().is_empty()).then_some(())?;
        let ending = self.style(Style::Fixed, whole, start..end);
        for gap in lines.windows(2).map(|pair| pair[0].end..pair[1].start) {
            if gap.end <= end && self.text(gap.clone()).trim().is_empty() {
                self.put(gap, "");
            }
        }
        Some(ending)
    }

    fn bullet(&mut self, whole: Range<usize>) -> Option<Edits> {
        let found = self.found(whole.clone());
        let bullets: &[char] = if self.has_signs { &['*'] } else { &['*', '-'] };
        if found.opens_line(&[' ', '\t', '>']) && doubts::is_item(found.source.lines().next()?.strip_prefix(bullets)?) {
            self.put(whole.start..whole.start + 1, "•");
        }
        None
    }

    /// A link never hides where it leads: `[label](target)` becomes `label (target)`.
    fn link(&mut self, range: Range<usize>, target: &str, following: &Events<'_>) -> Option<Edits> {
        let found = self.found(range.clone());
        found.is_link(target).then_some(())?;
        let start = range.start + found.source.find('[')? + 1;
        let last = parts(following).last().map_or(start, |part| part.end);
        let end = last + self.text(last..range.end).find("](")?;
        let (label, target) = (self.text(start..end), end + 2..range.end - 1);
        let is_web = is_web_address(self.text(target.clone()));
        if is_web && label == self.text(target.clone()) && found.stands_apart() {
            return Some(self.style(Style::Address, range, start..end));
        }
        self.put(range.start..start, "");
        let mut ending = vec![(end..end + 1, Edit::Put(if label.is_empty() { "" } else { " " }.into()))];
        if is_web {
            ending.extend([
                (target.start..target.start, Edit::Open(Style::Address)),
                (target.end..target.end, Edit::Close),
            ]);
        }
        Some(ending)
    }

    /// Not every `<a:b>` is an address.
    fn address(&mut self, range: Range<usize>) -> Option<Edits> {
        let inner = range.start + 1..range.end - 1;
        let is_apart = self.found(range.clone()).stands_apart();
        (is_apart && is_web_address(self.text(inner.clone()))).then(|| self.style(Style::Address, range, inner))
    }
}

fn is_web_address(text: &str) -> bool {
    (text.starts_with("https://") || text.starts_with("http://")) && !text.contains(char::is_whitespace)
}

/// CommonMark drops the cells that a row has too many, and makes a row of any line that follows a table.
fn is_whole_table(source: &str, following: &Events<'_>) -> bool {
    let mut table = following.iter().take_while(|(event, _)| *event != Event::End(TagEnd::Table));
    let mut cell_end = 0;
    table.all(|(event, range)| match event {
        Event::End(TagEnd::TableCell) => {
            cell_end = range.end;
            true
        }
        Event::End(TagEnd::TableRow) => {
            let rest = source.get(cell_end..range.end).unwrap_or_default();
            source.get(range.clone()).is_some_and(|row| row.contains('|'))
                && rest.trim_matches(['|', ' ', '\t', '\n']).is_empty()
        }
        _ => true,
    })
}
