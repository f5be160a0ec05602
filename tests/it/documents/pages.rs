use super::{assert_refused, read};

#[track_caller]
fn check(html: impl AsRef<[u8]>, text: &str) {
    assert_eq!(read("text/html", html).unwrap(), text);
}

#[test]
fn the_charset_comes_from_the_server_the_markup_or_the_bytes() {
    check(b"<meta http-equiv=Content-Type content='text/html; charset=ISO-8859-15'>5 \xa4", "5 €");
    check(b"<meta charset=\"shift_jis\">\x93\x8c", "東");
    check("<meta charset=windows-1252>Café", "Café");
    check(b"<meta charset=utf-8>Caf\xe9", "Café");
    assert_eq!(read("text/html; charset=\"koi8-r\"", b"<meta charset=gbk>\xde\xc1\xca").unwrap(), "чай");
}

#[test]
fn a_streamed_page_has_its_parts_in_place() {
    let page = "<h1>Shop</h1><!--$?--><template id=B:0></template>Loading…<!--$-->more<!--/$--><!--/$--><p>End</p>\
        <div hidden id=S:0><table><tr><th>Item<th>Price</tr><template id=P:1></template></table></div>\
        <table hidden><tbody id=S:1><tr><td>Tea<td>3</table><div hidden id=S:9>No place</div>";
    check(page, "# Shop\n\n| Item | Price |\n| --- | --- |\n| Tea | 3 |\n\nEnd");
    check("<x-card><template shadowrootmode=open><p>Inside</p></template></x-card>", "Inside");
    assert_refused(
        "text/html",
        "<div id=app></div><script src=a.js></script><noscript>Turn it on</noscript>",
        "JavaScript",
    );
    assert!(read("text/html", "Loading…<script src=a.js></script>").unwrap().contains("JavaScript"));
    let post = "A post on the forum. ".repeat(20);
    check(format!("<body><noscript><p>{post}</p></noscript>"), post.trim());
}

#[test]
fn what_some_screen_shows_is_kept_and_the_rest_is_not() {
    let sheet = "@layer base { .hidden, .tab { display: none } } p { display: block } .tab.on { display: block } \
        @media (min-width: 48rem) { .wide { display: flex } .narrow { display: none } } @media print { .paper { display: block } }";
    let shown = [
        "class='hidden md:block'",
        "class='hidden wide'",
        "class='tab on'",
        "class=narrow",
        "hidden=until-found",
        "style='opacity:0;transform:scale(.9)'",
        "style='color:transparent;background-clip:text'",
        "aria-hidden=true",
    ];
    let unseen =
        ["class=hidden", "class=tab", "class='hidden paper'", "style='OPACITY: 0 !important'", "style=font-size:0"];
    let each = |all: &[&str], word: &str| all.iter().map(|it| format!("<p {it}>{word}</p>")).collect::<String>();
    check(format!("<style>{sheet}</style>{}{}", each(&shown, "yes"), each(&unseen, "no")), &["yes"; 8].join("\n\n"));
}

#[test]
fn cells_stay_apart_and_in_their_columns() {
    let table = "<table><caption>Hours</caption><tr><th rowspan=2>Shop<th colspan=2>Open<tr><th>From<th>To\
        <tr><td rowspan=2>Porto<td>12<td>15<tr><td style=visibility:hidden>x<td>a|b<tr><td colspan=900>Closed<tr><td>Faro<td>9</table>";
    let rows = "| Shop | Open | Open |\n| --- | --- | --- |\n| Shop | From | To |\n| Porto | 12 | 15 |\n| Porto |  | a\\|b |\n\
        | Closed |  |  |\n| Faro | 9 |  |";
    check(table, &format!("Hours\n\n{rows}"));
    check("<table><tr><td>12<td><table><tr><td>15<td>18</table></table>", "12\n\n| 15 | 18 |\n| --- | --- |");
}

#[test]
fn words_are_neither_joined_nor_changed() {
    check("<dl><dt>Size<dd>12<dd>15</dl><header>a</header><footer>b</footer>", "Size\n\n12\n\n15\n\na\n\nb");
    check("<p>10<sup>2</sup> is <s>99</s> 2*50, says <a name=x>ana_s</a>", "10^2 is ~~99~~ 2*50, says ana_s");
    check("<a href='c?d=1&amp;e_f=2'><h3>Tea</h3><p>3</p></a>", "[Tea 3](https://shop.example/a/c?d=1&e_f=2)");
    check("<style>p { display: flex }</style><p><u>12</u><u>15</u></p>", "12 15");
    check("<span class=name>Tea</span><span class=price>12</span>", "Tea 12");
    check("<ul><li>Hours<table><tr><td>12<td>15</table></ul>", "Hours\n\n| 12 | 15 |\n| --- | --- |");
    check(r"<pre>a\.b</pre>", "```\na\\.b\n```");
}

#[test]
fn nothing_is_lost_around_an_article_and_menus_come_last() {
    let story = "A long story, with commas, goes on. ".repeat(40);
    let page = format!(
        "<nav><a href=/>Home</a></nav><article><p>{story}</p></article><aside class=comments>Wrong: 12</aside>"
    );
    check(page, &format!("{}\n\nWrong: 12\n\n[Home](https://shop.example/)", story.trim()));
}

#[test]
fn a_page_past_a_limit_is_refused() {
    assert_refused("text/html", "<div>".repeat(500_000), "limit of 1000 levels");
    assert_refused(
        "text/html",
        format!("<table>{}", "<tr><td colspan=1000><td>".repeat(3000)),
        "limit of 2000000 cells",
    );
    assert_refused("text/html", b"\x89PNG\r\n\x1a\n\0\0", "not text");
}
