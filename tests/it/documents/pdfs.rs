use crab_store::document::PDF;

use super::{assert_refused, read};

pub const SCAN: &str = "600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID a EI";

pub fn at(x: u32, y: u32, words: &str) -> String {
    format!("BT /F1 10 Tf {x} {y} Td ({words}) Tj ET ")
}

/// `font` is F2, and each page has the `annotations`.
pub fn pdf(pages: &[&str], font: &str, annotations: &str) -> String {
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 3 + 2 * page)).collect();
    let mut objects =
        vec!["<</Type/Catalog/Pages 2 0 R>>".into(), format!("<</Type/Pages/Kids[{kids}]/Count {}>>", pages.len())];
    for page in pages {
        let fonts = format!("/F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>/F2<<{font}>>");
        let own = format!("/Contents {} 0 R/Resources<</Font<<{fonts}>>>>/Annots[{annotations}]", objects.len() + 2);
        objects.push(format!("<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]{own}>>"));
        objects.push(format!("<</Length {}>>\nstream\n{page}\nendstream", page.len()));
    }
    let size = objects.len() + 1;
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), format!("xref\n0 {size}\n0000000000 65535 f \n"));
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len())
}

fn composite_font(encoding: &str, collection: &str, widths: &str) -> String {
    let system = format!("/CIDSystemInfo<</Registry(Adobe)/Ordering({collection})/Supplement 2>>");
    let glyphs =
        format!("/Type/Font/Subtype/CIDFontType0/BaseFont/X{system}/FontDescriptor<</FontName/X/Flags 6>>/W[{widths}]");
    format!("/Type/Font/Subtype/Type0/BaseFont/X/Encoding/{encoding}/DescendantFonts[<<{glyphs}>>]")
}

#[test]
fn letters_that_are_placed_one_by_one_make_words() {
    // As Google Docs does it, with widths given as a range.
    let letters: String =
        "Beautiful is".chars().map(|letter| format!("<{:04x}> Tj 6 0 Td ", u32::from(letter))).collect();
    let page = format!("BT /F2 10 Tf 50 700 Td {letters} ET");
    assert_eq!(
        read(PDF, pdf(&[&page], &composite_font("UniGB-UCS2-H", "GB1", "1 95 600"), "")).unwrap(),
        "Beautiful is"
    );
    let page = "BT /F1 10 Tf 50 700 Td 3 Tc (WIDE TITLE) Tj 0 Tc 0 -12 Td [(tw) 20 (o) -300 (words)] TJ ET ".to_owned();
    let bold = at(50, 676, "all") + &at(50, 676, "all");
    assert_eq!(read(PDF, pdf(&[&(page + &bold)], "", "")).unwrap(), "WIDE TITLE\ntwo words\nall");
}

#[test]
fn fonts_with_a_predefined_encoding_are_read() {
    let fonts = [
        ("GBK-EUC-H", "GB1", encoding_rs::GBK, "房租是九百元"),
        ("90ms-RKSJ-V", "Japan1", encoding_rs::SHIFT_JIS, "家賃は九万円"),
        ("KSCms-UHC-H", "Korea1", encoding_rs::EUC_KR, "월세"),
    ];
    for (name, collection, encoding, words) in fonts {
        let page = format!("BT /F2 10 Tf 50 700 Td <{}> Tj ET", hex::encode(encoding.encode(words).0));
        assert_eq!(read(PDF, pdf(&[&page], &composite_font(name, collection, ""), "")).unwrap(), words);
    }
}

#[test]
fn hebrew_is_given_in_the_order_of_reading() {
    let font = "/Type/Font/Subtype/Type1/BaseFont/Helvetica/FirstChar 65/LastChar 66/Widths[500 500]/Encoding<</Differences[65/uni05D0/uni05D1]>>";
    let page = at(50, 700, "12") + "BT /F2 10 Tf 65 700 Td (AB) Tj ET";
    assert_eq!(read(PDF, pdf(&[&page], font, "")).unwrap(), "\u{5d1}\u{5d0} 12");
}

#[test]
fn values_stand_by_their_labels_and_in_their_columns() {
    let page =
        [at(50, 700, "Name"), at(50, 670, "Insured"), at(50, 640, "Rent"), at(50, 610, "Plan"), at(100, 640, "900")];
    let fields = "<</Subtype/Widget/Rect[100 695 200 710]/Parent<</FT/Tx/T(who)/V(Jos\\351 \\240)>>>>\
        <</Subtype/Widget/Rect[100 665 110 680]/FT/Btn/T(a)/V/Off>> <</Subtype/Widget/Rect[100 500 200 510]/FT/Tx/T(empty)>>\
        <</Subtype/Widget/Rect[100 605 200 620]/FT/Ch/T(b)/V(2)/Opt[[(1)(Silver)][(2)(Gold)]]>>";
    let text = read(PDF, pdf(&[&page.concat()], "", fields)).unwrap();
    let lines: Vec<_> = text.split("\n\n").map(crab_store::text::one_line).collect();
    assert_eq!(lines, ["Name [who: José €]", "Insured [a: ☐]", "Rent 900", "Plan [b: Gold]"]);
    let table = [at(50, 700, "Day"), at(100, 700, "In"), at(150, 700, "Out"), at(50, 688, "Mon"), at(150, 688, "12")];
    assert_eq!(read(PDF, pdf(&[&table.concat()], "", "")).unwrap(), "Day       In        Out\nMon                 12");
}

#[test]
fn what_gives_no_text_is_named() {
    let (words, unmapped) = (at(50, 700, "Cover"), "BT /F2 10 Tf 50 700 Td <002b0048004f> Tj ET");
    let (font, stamped) = (composite_font("Identity-H", "Identity", ""), at(50, 20, "Scanned") + SCAN);
    assert_eq!(
        read(PDF, pdf(&[&words, SCAN, &stamped, "", unmapped], &font, "")).unwrap(),
        "(Not all of it could be read: a font does not say which letters it draws on page 5; \
         there is a scan or picture in place of text on pages 2-3.)\n\nCover\n\nScanned"
    );
    assert_refused(PDF, pdf(&[SCAN], "", ""), "scan");
    assert_refused(PDF, pdf(&[""], "", ""), "holds no text");
    let whole = pdf(&[&words, &words], "", "");
    assert!(read(PDF, whole.split("5 0 obj").next().unwrap()).unwrap().contains("cut short"));
    let garbled = pdf(&[&words, "not deflated"], "", "").replace("<</Length 12>>", "<</Length 12/Filter/FlateDecode>>");
    assert!(read(PDF, garbled).unwrap().contains("damaged on page 2"));
    let lock = format!("/Root 1 0 R/ID[(a)(a)]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({0})/U({0})>>", "x".repeat(32));
    assert_refused(PDF, whole.replace("/Root 1 0 R", &lock), "password");
}
