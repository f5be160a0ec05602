//! Markup never changes what a reply says, wherever the reply is shown.

use std::sync::LazyLock;

use crab::cli::live::LiveMarkdown;
use crab_channels::{markdown, telegram};
use proptest::prelude::*;
use regex::Regex;

use crate::support::telegram::check_text;
use crate::support::*;

/// Each looks like markup to a parser, and is none.
#[rustfmt::skip]
const SAYINGS: &[&str] = &[
    "2*3*4 = 24", "2**3**4", "2 * 3 * 4", "2 *3* 4", "(a+b)*(c+d)*e", "x*y + y*z", "长*宽*高", "a_b_c", "__init__.py",
    "the __main__ guard", "_config_.yml", "src/*/tests/*.rs", "glob **/build/**/x", "name \"*log*\"", "COUNT(*), SUM(*)",
    "<b>", "</div>", "Vec<T>", "<std::vector>", "Ana <ana@x.example>", "<!-- note -->", "&amp;", "&copy;", "&#42;", "R&D",
    r"C:\Users\_me\.ssh", r"\\server\share", r"\d+\.\d+", r"\(x^2\)", r"¯\_(ツ)_/¯", "~5", "~5 to 7~ km", "~/a/~b", "#1", "C#",
    "don`t, can`t", "handlers[0](a.b)", "[1]", "[[Ana]]", "[sic](really)", "$5 and $6", "https://x.example/_a_/-*b*-?c&d;",
    "👩‍👩‍👧", "e\u{301}", "𝔸𝔸", "tea",
];
/// The same, where it is the start of a line that misleads.
#[rustfmt::skip]
const LINES: &[&str] = &[
    "1. one\n1. again\n7. seven", "3) three", "1986. A year", "007. Bond", "12\n- 5\n---\n7", "10\n* 3", "+ 4 more",
    "* * * * * backup", "# of guests: 4", "#", ">= 3", "> 5 kg", ">>> print(1)", "Total\n===", "[1]: https://x.example/source",
    "~~~ wow ~~~ so", "```ls``x", "| a |\n|-|\n| b | c |",
];

/// What the owner reads on Telegram, on Nostr and in a mail's text, in its HTML, and in a terminal with and without colour.
fn shown(reply: &str) -> [String; 5] {
    let parts = telegram::render::parts(reply);
    parts.iter().for_each(|part| check_text(part).unwrap());
    let on_telegram = parts.iter().map(|part| part["text"].as_str().unwrap()).collect::<Vec<_>>().join("\n");
    static STYLING: LazyLock<[Regex; 2]> =
        LazyLock::new(|| ["<[^>]*>", r"\x1b\[\d+m"].map(|it| Regex::new(it).unwrap()));
    let [tags, colours] = &*STYLING;
    let html = markdown::html(reply).replace("<br>", "\n").replace("</td>", " ").replace("</th>", " ");
    let [plain_screen, screen] = [false, true].map(|has_colour| {
        let mut screen = LiveMarkdown::new(has_colour);
        screen.push(reply).0 + &screen.finish()
    });
    let in_html = html_escape::decode_html_entities(&tags.replace_all(&html, "")).into_owned();
    [on_telegram, markdown::plain(reply), in_html, plain_screen, colours.replace_all(&screen, "").into()]
}

fn holds_in_order(text: &str, sayings: &[&str]) -> bool {
    let text = crab_store::text::one_line(text);
    let after = |rest, saying| Some(str::split_once(rest, &crab_store::text::one_line(saying))?.1);
    sayings.iter().copied().try_fold(&*text, after).is_some()
}

#[test]
fn what_only_looks_like_markup_is_shown_as_it_was_written() {
    for saying in SAYINGS.iter().chain(LINES) {
        for text in shown(saying) {
            assert_eq!(text.trim_end(), *saying);
        }
    }
}

#[test]
fn real_markup_around_it_changes_nothing_that_a_reply_says() {
    let inline =
        ["@", "@", "**so @ too**", "*so @ too*", "~~so @ too~~", "`` @ ``", "[so @ too](https://y.example/a_b)"];
    let blocks = [
        "So @",
        "## So @",
        "- so @\n- more",
        "4. so @",
        "> so @\n> more",
        "```py\n@\n```",
        "| A | B |\n|-|-|\n| @ | c |",
    ];
    let saying = (prop::sample::select(SAYINGS), prop::sample::select(inline.to_vec()));
    // Filling moves the place at which Telegram's limit falls.
    let block = (
        prop::sample::select(blocks.to_vec()),
        prop::collection::vec(saying, 1..4),
        prop::option::weighted(0.1, 900..1400usize),
    );
    proptest!(seeded(150), |(blocks in prop::collection::vec(block, 1..5))| {
        let (mut reply, mut sayings) = (String::new(), Vec::new());
        for (block, inside, filling) in &blocks {
            let marked: Vec<String> = inside.iter().map(|(saying, marks)| marks.replace('@', saying)).collect();
            let filling = "𝔸 ".repeat(filling.unwrap_or(0));
            reply += &format!("{filling}\n\n{}\n\n", block.replace('@', &marked.join(" and ")));
            for (saying, marks) in inside {
                sayings.push(*saying);
                sayings.extend(marks.contains("https").then_some("(https://y.example/a_b)"));
            }
        }
        for text in shown(&reply) {
            prop_assert!(holds_in_order(&text, &sayings), "{reply}\nwas shown as\n{text}");
        }
    });
}

#[test]
fn no_jumble_of_marks_loses_a_word_or_a_figure_or_joins_two() {
    let marks = [
        "**",
        "*",
        "_",
        "__",
        "`",
        "\n```\n",
        "\n> ",
        "\n- ",
        "\n3. ",
        "\n\n",
        "\n",
        "\n# ",
        " ",
        " ",
        "~~",
        "~",
        "<",
        ">",
        "[",
        "]",
        "](.)",
        "![",
        "\\",
        "&",
        ";",
        ":",
        "|",
        "\n|-|-|\n",
        "\n    ",
        "\t",
        "a",
        "Q",
        "7",
        "42",
    ];
    let words = |text: &str| {
        text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).map(String::from).collect::<Vec<_>>()
    };
    let names_language = Regex::new(r"[`~]{3}[ \t]*[aQ]").unwrap();
    proptest!(seeded(300), |(pieces in prop::collection::vec(prop::sample::select(marks.to_vec()), 1..30))| {
        let reply = pieces.concat();
        prop_assume!(!names_language.is_match(&reply));
        for text in shown(&reply) {
            let mut found = words(&text);
            let mut take = |word: &String| found.iter().position(|it| it == word).map(|at| found.remove(at));
            prop_assert!(words(&reply).iter().all(|word| take(word).is_some()), "{reply:?} was shown as {text:?}");
        }
    });
}

#[test]
fn marks_go_and_words_stay() {
    for (markdown, text) in [
        ("# Plan\n**Buy** *milk*, ***tea*** and `eggs`.\r\nToday.", "Plan\nBuy milk, tea and eggs.\nToday."),
        ("**Ana**'s **$5**, (*so*) **yes**/**no** 日本**語**を _this_", "Ana's $5, (so) yes/no 日本語を this"),
        ("Do:\n\n3. one\n4. two\n   - é\n* **f**", "Do:\n\n3. one\n4. two\n   • é\n• f"),
        ("+ cheap\n- slow", "+ cheap\n- slow"),
        ("[map](https://a.example \"Old\") <https://b.example>", "map (https://a.example \"Old\") https://b.example"),
        ("[https://a.example](https://a.example) ![](a.png)", "https://a.example (a.png)"),
        ("1. Run:\n   ```py\n   if a:\n       b**2\n   ```\nSo.", "1. Run:\n   if a:\n    b**2\nSo."),
        (
            "|Day|Dish|\n|-|-|\n|**Mon**|Soup|\n||Tea|\n|Wed\n\nSo.",
            "Day: Mon\nDish: Soup\n\nDay:\nDish: Tea\n\nDay: Wed\nDish:\n\nSo.",
        ),
        ("|Day|Dish|\n|-|-|", "Day | Dish"),
        ("She said:\n> *one*\n> ~~two~~", "She said:\n> one\n> ~~two~~"),
    ] {
        assert_eq!(markdown::plain(markdown), text);
    }
}

#[test]
fn a_models_markup_runs_and_loads_nothing_in_a_mail() {
    assert_eq!(
        markdown::html("**a** <script>b</script>\n![c](https://x.example/?\"d) [e](javascript:f)\n\n|g|\n|-|\n|*h*|"),
        "<div style=\"white-space:pre-wrap\"><strong>a</strong> &lt;script&gt;b&lt;/script&gt;<br>\
         c (<a href=\"https://x.example/?&quot;d\">https://x.example/?\"d</a>) e (javascript:f)<br><br>\
         <table cellpadding=\"4\"><tr><th>g</th></tr><tr><td><em>h</em></td></tr></table></div>"
    );
}

#[test]
fn a_terminal_shows_styles_tables_and_a_fence_within_a_fence() {
    let mut screen = LiveMarkdown::new(true);
    let shown = screen.push("    - **a**\n|日本|c|\n|-|-|\n|d|e|\n````\n```\n**f**\n````\n").0;
    assert_eq!(shown, "    - \x1b[1ma\x1b[22m\n日本 | c\nd    | e\n\x1b[36m```\x1b[39m\n\x1b[36m**f**\x1b[39m\n");
}
