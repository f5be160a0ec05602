use std::io::{Cursor, Write};

use crab_store::document::UNKNOWN_TYPE;

use super::{assert_refused, read};

const SCHEMAS: &str = "http://schemas.openxmlformats.org";

fn zipped(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Each is a kind of part, which is also its id, and its path.
fn relations(targets: &[(&str, &str)]) -> String {
    let one = |(kind, path): &(&str, &str)| {
        format!(
            r#"<Relationship Id="{kind}" Type="{SCHEMAS}/officeDocument/2006/relationships/{kind}" Target="{path}"/>"#
        )
    };
    format!(
        r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{}</Relationships>"#,
        targets.iter().map(one).collect::<String>()
    )
}

fn package(main: &str, kind: &str, parts: &[(&str, &str)]) -> Vec<u8> {
    let media_type = format!("application/vnd.openxmlformats-officedocument.{kind}.main+xml");
    let types = format!(
        r#"<Types xmlns="{SCHEMAS}/package/2006/content-types"><Override PartName="/{main}" ContentType="{media_type}"/></Types>"#
    );
    zipped(
        &[&[("[Content_Types].xml", &*types), ("_rels/.rels", &relations(&[("officeDocument", main)]))], parts]
            .concat(),
    )
}

fn word(root: &str, content: &str) -> String {
    format!(
        r#"<w:{root} xmlns:w="{SCHEMAS}/wordprocessingml/2006/main" xmlns:r="{SCHEMAS}/officeDocument/2006/relationships">{content}</w:{root}>"#
    )
}

fn paragraph(text: &str) -> String {
    format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>")
}

pub fn docx(body: &str) -> Vec<u8> {
    let parts = [
        ("word/document.xml", &*word("document", &format!("<w:body>{body}</w:body>"))),
        ("word/_rels/document.xml.rels", &relations(&[("header", "header.xml"), ("footnotes", "footnotes.xml")])),
        ("word/header.xml", &word("hdr", &paragraph("Acme"))),
        (
            "word/footnotes.xml",
            &word("footnotes", &format!(r#"<w:footnote w:id="2">{}</w:footnote>"#, paragraph("With water"))),
        ),
    ];
    package("word/document.xml", "wordprocessingml.document", &parts)
}

pub fn xlsx(rows: &str) -> Vec<u8> {
    let sheets = r#"<sheet name="Costs" r:id="worksheet"/><sheet name="Old" state="hidden" r:id="old"/>"#;
    let targets = relations(&[("worksheet", "worksheets/a.xml"), ("old", "worksheets/b.xml")])
        .replace("ships/old", "ships/worksheet");
    let parts = [
        (
            "xl/workbook.xml",
            &*format!(
                r#"<workbook xmlns:r="{SCHEMAS}/officeDocument/2006/relationships"><sheets>{sheets}</sheets></workbook>"#
            ),
        ),
        ("xl/_rels/workbook.xml.rels", &targets),
        (
            "xl/styles.xml",
            r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="20"/></cellXfs></styleSheet>"#,
        ),
        ("xl/worksheets/a.xml", &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
        ("xl/worksheets/b.xml", "<worksheet><sheetData><row><c><v>1</v></c></row></sheetData></worksheet>"),
    ];
    package("xl/workbook.xml", "spreadsheetml.sheet", &parts)
}

pub fn odt(body: &str) -> Vec<u8> {
    let styles = r#"<text:list-style style:name="L"><text:list-level-style-number text:level="1" style:num-format="1"/></text:list-style>"#;
    zipped(&[(
        "content.xml",
        &format!("<office:document-content>{styles}<office:body>{body}</office:body></office:document-content>"),
    )])
}

#[test]
fn a_word_document_is_read_as_it_stands_after_its_changes() {
    let cell = |properties: &str, text: &str| format!("<w:tc><w:tcPr>{properties}</w:tcPr>{}</w:tc>", paragraph(text));
    let body = format!(
        r#"<w:p><w:r><w:t>Rent:</w:t></w:r><w:del><w:r><w:delText>800</w:delText></w:r></w:del><w:ins><w:r><w:t>900</w:t></w:r></w:ins>
        <w:r><w:footnoteReference w:id="2"/></w:r></w:p><w:tbl><w:tr>{}</w:tr><w:tr>{}</w:tr></w:tbl>
        <w:sectPr><w:headerReference w:type="default" r:id="header"/></w:sectPr>"#,
        cell(r#"<w:gridSpan w:val="2"/>"#, "Open") + &cell("", "Day"),
        cell("", "12") + &cell("", "15") + &cell("", "Mon"),
    );
    let text = "Acme\n\nRent:900\n\n| Open | Open | Day |\n| --- | --- | --- |\n| 12 | 15 | Mon |\n\nWith water";
    assert_eq!(read(UNKNOWN_TYPE, docx(&body)).unwrap(), text);
}

#[test]
fn an_open_document_is_too() {
    let body = r#"<text:tracked-changes><text:p>800</text:p></text:tracked-changes><text:h text:outline-level="2">A &amp; B</text:h>
        <text:p>Rent<text:s/>900<text:note><text:note-citation>1</text:note-citation><text:p>With water</text:p></text:note></text:p>
        <text:list text:style-name="L"><text:list-item><text:p>Pay</text:p></text:list-item></text:list>
        <table:table><table:table-row><table:table-cell table:number-rows-spanned="2">Mon</table:table-cell><table:table-cell>12</table:table-cell>
        </table:table-row><table:table-row><table:covered-table-cell/><table:table-cell>15</table:table-cell></table:table-row></table:table>
        <text:list text:style-name="L" text:continue-numbering="true"><text:list-item><text:p>Go</text:p></text:list-item></text:list>"#;
    let text =
        "## A & B\n\nRent 900 (Note: With water)\n\n1. Pay\n\n| Mon | 12 |\n| --- | --- |\n| Mon | 15 |\n\n2. Go";
    assert_eq!(read(UNKNOWN_TYPE, odt(body)).unwrap(), text);
}

#[test]
fn a_workbook_gives_dates_values_and_every_sheet() {
    let rows = r#"<row r="1"><c r="A1" s="1"><v>46085</v></c><c r="B1" s="2"><v>0.34375</v></c></row><row r="900">
        <c r="B900"><f>0.1+0.2</f><v>0.30000000000000004</v></c><c r="Z900"><f>B900*2</f><v/></c></row>"#;
    let text = "## Costs\n\n| 2026-03-04 | 08:15:00 |  |\n| --- | --- | --- |\n|  | 0.3 | =B900*2 |\n\n## Old (hidden)\n\n| 1 |\n| --- |";
    assert_eq!(read(UNKNOWN_TYPE, xlsx(rows)).unwrap(), text);
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    let whole = docx(&paragraph("Rent"));
    let mut swollen = whole.clone();
    let listing = swollen.windows(4).position(|it| it == b"PK\x01\x02").unwrap();
    swollen[listing + 24..listing + 28].copy_from_slice(&(1u32 << 30).to_le_bytes());
    let refused = [
        (whole[..whole.len() / 2].to_vec(), "damaged"),
        (docx("<w:p><w:r><w:i/ ><w:t>Rent</w:t></w:r></w:p>"), "damaged"),
        (swollen, "limit of 128 MiB"),
        (docx(&"<w:sdt>".repeat(5000)), "limit of 100 levels"),
        (xlsx(r#"<row><c r="A1"><v>1</v></c><c r="XFD1048576"><v>2</v></c></row>"#), "limit of 2000000 cells"),
        (zipped(&[("content.xml", "x"), ("META-INF/manifest.xml", "<manifest:encryption-data/>")]), "password"),
        (zipped(&[("notes.txt", "x")]), "an archive"),
        (odt("<text:p/>"), "holds no text"),
    ];
    refused.iter().for_each(|(bytes, cause)| assert_refused(UNKNOWN_TYPE, bytes, cause));
}
