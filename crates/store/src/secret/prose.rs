//! Passwords in what a person writes, known by their shape and by the words around them.

use std::ops::Range;

use crate::text::is_among;

/// These count inside a longer word too: "WLAN-Passwort", "пароля".
const CUES: &str = "password passwd passphrase passcode passwort kennwort contraseña contrasena palavra-passe wachtwoord \
                    hasło hasła haslo lösenord passord adgangskode salasana şifre jelsz парол 密码 密碼 パスワード \
                    暗証番号 비밀번호 비번 المرور סיסמ पासवर्ड รหัสผ่าน";
const WORD_CUES: &str = "pw pwd mdp senha senhas clave parola parolam heslo sandi khẩu credentials";
const PIN_CUES: &str = "pin pincode pin-code geheimzahl пин пин-код";
/// These tie a number to its cue: "4821 is my PIN".
const COPULAS: &str = "is was as es é è ist est como als comme lautet это";
/// A name after one of these is the service, and not its password.
const BEFORE_SERVICE: &str = "for of on in at with my the your de del do da para für pour du van voor для от";
const NAMES: &str = "1password sha256 sha512 base64 argon2 argon2id pbkdf2 aes256 oauth2 ed25519";
const UNITS: &str = "x k m b mm cm km in inch inches ft g kg mg lb lbs oz l ml v w kw kwh wh a ma mah hz khz mhz ghz kb mb \
                     gb tb kbps mbps gbps fps p px ms s h min minutes seconds hours days years times bit bits bytes \
                     char chars character characters digit digits letters words tokens long st nd rd th am pm us usd eur \
                     dollars euros";
/// How far from a word its cue may stand, in characters.
const REACH: usize = 80;

/// "3.5mm", "10x", "128-bit", "$4.50", "4K@60Hz": numbers with units or a currency, and nothing else.
pub fn is_measure(word: &str) -> bool {
    let lower = word.to_lowercase();
    let units: Vec<&str> = lower.split(|it: char| !it.is_alphabetic()).filter(|unit| !unit.is_empty()).collect();
    let is_amount = word.ends_with(['%', '€', '°', '"']) || word.starts_with(['$', '€', '£']) || word.contains('.');
    let starts_with_number =
        lower.trim_start_matches("us").trim_start_matches(['$', '€', '£', '~']).starts_with(char::is_numeric);
    starts_with_number && (is_amount || !units.is_empty()) && units.iter().all(|unit| is_among(unit, UNITS))
}

/// Whether the text after a number makes it a quantity.
pub fn starts_with_unit(after: &str) -> bool {
    let unit = after.strip_prefix(' ').and_then(|after| after.split(|it: char| !it.is_alphabetic()).next());
    unit.is_some_and(|unit| !is_among(unit, "a in am us") && is_among(unit, UNITS))
}

/// Where the passwords are. Fenced code is passed over.
pub fn passwords(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut at, mut is_fenced) = (Vec::new(), 0, false);
    for piece in text.split_inclusive(is_between_words) {
        let whole = piece.trim_end_matches(is_between_words);
        is_fenced ^= whole.matches("```").count() % 2 == 1;
        let opened = whole.trim_start_matches(['"', '\'', '`', '(', '“', '‘', '«', '„']);
        let word = opened.trim_end_matches(['"', '\'', '`', ')', '”', '’', '»', '“', '.', ',', ';', ':', '?']);
        let start = at + whole.len() - opened.len();
        let span = start..start + word.len();
        let is_unannounced = || !whole.starts_with('`') && is_unmistakable(word);
        if !is_fenced && could_be_secret(word) && (is_unannounced() || is_announced(text, &span).unwrap_or(false)) {
            found.push(span);
        }
        at += piece.len();
    }
    found
}

/// Scripts without spaces run right up to a password.
fn is_between_words(character: char) -> bool {
    character.is_whitespace() || character >= '\u{2e80}'
}

/// It is no URL, address, path, file, code or measurement.
fn could_be_secret(word: &str) -> bool {
    if !(4..=64).contains(&word.len()) || word.chars().all(char::is_alphabetic) {
        return false;
    }
    let is_ending = |end: &str| (2..=4).contains(&end.len()) && end.chars().all(|it| it.is_ascii_lowercase());
    let is_address = word.rsplit_once('.').is_some_and(|(_, end)| is_ending(end) || word.contains('@'));
    let is_code = word.contains(['/', '\\', '(', '[', ']', '{', '<', '>', '=', ':', ';', ',', '|', '`'])
        || word.starts_with(['-', '@', '#', '*', '&'])
        || word.starts_with('$') && !word.contains(char::is_numeric);
    !is_address && !is_code && !is_measure(word) && !is_among(&word.to_lowercase(), NAMES)
}

/// A closing "!" may be the sentence's.
fn has_symbol(word: &str) -> bool {
    word.trim_end_matches('!').contains(['!', '@', '#', '$', '%', '^', '&', '*', '?', '~'])
}

fn is_unmistakable(word: &str) -> bool {
    // "Issue#1234", "Angular@17".
    let is_numbered = |(name, number): (&str, &str), longest: usize| {
        name.chars().all(char::is_alphabetic) && number.len() <= longest && number.chars().all(char::is_numeric)
    };
    let is_reference = [('#', 9), ('@', 2)]
        .iter()
        .any(|(mark, longest)| word.split_once(*mark).is_some_and(|it| is_numbered(it, *longest)));
    let kinds: [fn(char) -> bool; 3] = [char::is_uppercase, char::is_lowercase, char::is_numeric];
    word.len() >= 8 && has_symbol(word) && !is_reference && kinds.iter().all(|is_kind| word.contains(is_kind))
}

/// Whether the sentence around a word calls it a credential.
fn is_announced(text: &str, span: &Range<usize>) -> Option<bool> {
    const ENDS: [&str; 7] = [". ", "? ", "! ", "\n", "。", "！", "？"];
    let (before, word, after) = (text.get(..span.start)?, text.get(span.clone())?, text.get(span.end..)?);
    let before = before.get(before.char_indices().rev().nth(REACH).map_or(0, |(at, _)| at)..)?.to_lowercase();
    let after = after.chars().take(REACH).collect::<String>().to_lowercase();
    // "My password:" may announce the next line.
    let before = before.replace(":\n", ": ");
    let before = ENDS.iter().fold(before.as_str(), |text, end| text.rsplit(end).next().unwrap_or(text));
    let after = ENDS.iter().fold(after.as_str(), |text, end| text.split(end).next().unwrap_or(text));
    let sides = [before, after].map(|side| side.replace("mot de passe", "password").replace("1password", "it"));
    let [mut earlier, later] = sides.each_ref().map(|side| words(side));
    earlier.reverse();

    let digits = word.trim_end_matches('!');
    if digits.chars().all(|it| it.is_ascii_digit()) {
        let is_any_cue = |word: &&str| is_among(word, PIN_CUES) || is_cue(word);
        let is_tied = |side: &[&str], links: &str| {
            let between = side.iter().take(5).position(is_any_cue).map(|at| &side[..at]);
            between.and_then(<[&str]>::first).is_some_and(|link| is_among(link, links))
        };
        let is_changed_to = matches!(earlier[..], ["to", cue, ..] if is_any_cue(&cue));
        let is_next_to = earlier.first().is_some_and(|cue| is_cue(cue) && (digits.len() > 4 || !cue.is_ascii()));
        let is_year = is_among(earlier.first().unwrap_or(&""), "in since of");
        let is_named =
            is_tied(&earlier, COPULAS) || (is_tied(&later, COPULAS) && !is_year) || is_changed_to || is_next_to;
        return Some(is_named && digits.len() <= 12 && !starts_with_unit(after));
    }
    let is_shaped =
        word.len() >= 6 && word.contains(char::is_alphabetic) && (word.contains(char::is_numeric) || has_symbol(word));
    let is_service = later.first().is_some_and(|next| next.is_ascii() && is_cue(next) && after.starts_with(' '))
        || earlier.first().is_some_and(|last| is_among(last, BEFORE_SERVICE));
    Some(is_shaped && (has_symbol(word) || !is_service) && earlier.iter().chain(&later).any(|word| is_cue(word)))
}

fn words(text: &str) -> Vec<&str> {
    let words = text.split(|it: char| it.is_whitespace() || (it.is_ascii_punctuation() && it != '-'));
    words.filter(|word| !word.is_empty()).collect()
}

fn is_cue(word: &str) -> bool {
    is_among(word, WORD_CUES) || CUES.split(' ').any(|cue| word.contains(cue))
}
