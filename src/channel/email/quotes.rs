//! Telling what the sender wrote from what their mail program quoted.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, Default, PartialEq)]
pub struct Body {
    pub own: String,
    /// Quotations that the sender's words follow.
    pub answered: String,
    /// What stands below the sender's last word: earlier mails, or a forwarded one.
    pub below: String,
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

static MARKER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(-{2,} ?(original|forwarded) message ?-{2,}|begin forwarded message:)$"));
static FROM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\**(From|Von|De|Da|Van|Från|Fra|Od|От|差出人|发件人|寄件者|보낸 사람)\s?[:：]"));
static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^:：]{1,20}[:：]"));
static ON_WROTE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^On .*[0-9].* wrote:$"));
static PHONE_SIGNATURE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(Sent from my (iPhone|iPad|Galaxy|phone)|Get Outlook for (iOS|Android).*)$"));

pub fn split(text: &str) -> Body {
    let lines: Vec<&str> = text.lines().collect();
    let (lines, unmarked) =
        lines.split_at((0..lines.len()).find_map(|at| unmarked_start(&lines, at)).unwrap_or(lines.len()));
    let mut is_quoted: Vec<bool> = lines.iter().map(|line| line.starts_with('>')).collect();
    for at in 0..lines.len() {
        if lines[at].starts_with('>') && (at == 0 || !lines[at - 1].starts_with('>')) {
            is_quoted[attribution_start(&lines[..at])..at].fill(true);
        }
    }
    let (mut own, mut answered, mut below) = (Vec::new(), Vec::new(), Vec::new());
    let mut is_signature = false;
    for (line, is_quoted) in lines.iter().zip(is_quoted) {
        is_signature = !is_quoted && (is_signature || *line == "-- ");
        if is_quoted {
            below.push(*line);
        } else if !is_signature && !PHONE_SIGNATURE.is_match(line.trim()) {
            if !line.trim().is_empty() {
                answered.append(&mut below);
            }
            own.push(line.trim_end());
        }
    }
    below.extend(unmarked);
    let [own, answered, below] = [own, answered, below].map(|lines| lines.join("\n").trim().to_owned());
    Body { own, answered, below }
}

/// Where a mail begins that is given whole, with no `>`, if line `at` shows that one does.
fn unmarked_start(lines: &[&str], at: usize) -> Option<usize> {
    let line = lines[at].trim();
    let mut following = lines[at + 1..].iter().map(|line| line.trim()).filter(|line| !line.is_empty());
    if MARKER.is_match(line)
        || ON_WROTE.is_match(line) && following.clone().next().is_some_and(|it| !it.starts_with('>'))
    {
        return Some(at);
    }
    if !FROM.is_match(line) {
        return None;
    }
    let fields: Vec<&str> = following.by_ref().take(4).take_while(|line| FIELD.is_match(line)).collect();
    let before = lines[..at].iter().rposition(|line| !line.trim().is_empty());
    let rule = before.filter(|&before| ["--", "__", "──"].iter().any(|rule| lines[before].trim().ends_with(rule)));
    // "From: Lisbon" over "To: Porto" is the sender's own.
    let is_header = rule.is_some() || fields.iter().chain([&line]).any(|field| field.contains('@'));
    (fields.len() >= 2 && is_header).then_some(rule.unwrap_or(at))
}

/// Where "On Monday at 9:00, Ana wrote:" begins at the end of `lines`, in any language and perhaps wrapped.
fn attribution_start(lines: &[&str]) -> usize {
    let Some(last) = lines.iter().rposition(|line| !line.trim().is_empty()) else { return lines.len() };
    let is_dated = |line: &str| line.chars().filter(char::is_ascii_digit).count() >= 4;
    let (line, above) = (lines[last].trim(), last.checked_sub(1).map_or("", |above| lines[above]));
    let has_address = |line: &str| line.contains('@');
    if !line.ends_with([':', '：']) {
        lines.len()
    } else if is_dated(line) {
        last
    } else if is_dated(above)
        && !above.starts_with('>')
        && (has_address(above) || has_address(line) || line == "wrote:")
    {
        last - 1
    } else if has_address(line) {
        last
    } else {
        lines.len()
    }
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn history_is_found_as_mail_programs_write_it() {
        for history in [
            "On Mon, 2 Mar 2026 at 09:00, crab <c@x.org> wrote:\n\n> old\n>\n> older",
            "On Mon, 2 Mar 2026 at 09:00, A Long Name <\nc@x.org> wrote:\n> old",
            "Am 02.03.2026 um 09:00 schrieb crab:\n> old",
            "2026年3月2日(月) 9:00 crab <c@x.org>:\n> old",
            "> On 2 Mar 2026, at 09:00, crab wrote:\n> old",
            "On 2 Mar 2026, crab wrote:\nold",
            "-----Original Message-----\nold",
            "________________\nFrom: crab\nSent: Monday\nTo: Me\n\nold",
            "Von: crab <c@x.org>\nGesendet: Montag\nAn: Me\n\nold",
            "---------- Mensagem encaminhada ---------\nDe: Ana <a@x.org>\nDate: seg.\nSubject: x\n\nold",
            "Begin forwarded message:\n\n> From: Ana\n> old",
        ] {
            for signature in ["", "-- \nMe\n\n", "Sent from my iPhone\n\n"] {
                let body = split(&format!("Yes, at 10:30.\n\n{signature}{history}\n").replace('\n', "\r\n"));
                assert_eq!([&*body.own, &*body.answered, &*body.below], ["Yes, at 10:30.", "", history]);
            }
        }
    }

    #[test]
    fn the_senders_own_lines_all_stay() {
        let body = split("What do you make of this:\n> Tea?\nYes.\n> Cake?\nNo.\n> Bye");
        assert_eq!(body.own, "What do you make of this:\nYes.\nNo.");
        assert_eq!([body.answered, body.below], ["> Tea?\n> Cake?", "> Bye"]);
        let own = "Book it.\nFrom: Lisbon\nTo: Porto\nDate: Friday\n--\n2 > 1";
        assert_eq!(split(own).own, own);
    }
}
