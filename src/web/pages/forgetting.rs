//! Forgetting, after a preview. The words are posted, so that no address in the browser's history holds them.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use crab_store::memory::Kind;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, Tab};
use super::note;
use super::parts::hidden;
use super::reply::{Done, Visit};
use crate::api::{Forget, RewriteJournal};
use crate::forget::{self, Choice};

#[derive(Deserialize)]
pub struct Start {
    note: Option<PathBuf>,
}

pub async fn page(visit: &Visit, Start { note }: Start) -> Result<Markup> {
    // A bare word, such as "Shopping", would only be blanked in a list or a document.
    let name = note.map(|path| note::at(visit.store(), &path)).transpose()?.map(|note| match note.kind {
        Kind::List | Kind::Knowledge => format!("[[{}]]", note.name()),
        _ => note.name(),
    });
    let content = html! {
        p.crumb { a href="/memory" { "Memory" } }
        h1 { "Forget" }
        p.faint { "Name a note or any words. You see every place that holds them before anything is erased." }
        form.add method="post" action="/forget" data-fills="preview" data-at-once[name.is_some()] {
            input name="text" value=[&name] required aria-label="What to forget"
                placeholder="A note’s title, or any words" autocomplete="off";
            button data-busy="Looking…" { "Show what would go" }
        }
        div #preview tabindex="-1" {}
    };
    Ok(layout::page(visit, Tab::Memory, "Forget", content))
}

#[derive(Deserialize)]
pub struct Words {
    text: String,
}

pub async fn preview(visit: &Visit, Words { text }: Words) -> Result<Done> {
    show(visit, &Choice::of(&text), None).await
}

async fn show(visit: &Visit, choice: &Choice, why_again: Option<&str>) -> Result<Done> {
    let findings = forget::survey(&visit.site.client.memory, &crate::tool::CATALOG, choice).await?.findings;
    let preview = html! {
        form method="post" action="/forget/erase" data-fills="preview" {
            @if let Some(why) = why_again { p.banner { (why) } }
            (hidden(&[("choice", &serde_json::to_string(&findings.choice)?)]))
            @if findings.has_items() {
                h2 { "This would go" }
                ul.rows.card { @for (item, number) in findings.choice.items.iter().zip(1..) {
                    li { label.choice { input type="checkbox" name=(number) checked; span dir="auto" { (item) } } }
                } }
            }
            @for item in &findings.choice.kept { p.faint dir="auto" { "Kept: " (item) } }
            @for remark in findings.remarks() { p.plain.faint { (remark) } }
            @if findings.has_items() {
                p { "Untick what you want to keep. Forgetting cannot be undone." }
                button.danger.primary data-busy="Forgetting…" { "Forget for good" }
            }
        }
    };
    Ok(preview.into())
}

#[derive(Deserialize)]
pub struct Chosen {
    choice: String,
    /// By their numbers.
    #[serde(flatten)]
    ticked: HashMap<String, String>,
}

pub async fn erase(visit: &Visit, Chosen { choice, ticked }: Chosen) -> Result<Done> {
    let mut choice: Choice = serde_json::from_str(&choice)?;
    let kept: Vec<usize> =
        (1..=choice.items.len()).filter(|number| !ticked.contains_key(&number.to_string())).collect();
    if !kept.is_empty() {
        choice.keep(&kept)?;
        return show(visit, &choice, Some("Nothing is erased yet. This is the list without what you keep.")).await;
    }
    let Some(erased) = visit.ask(Forget { choice: choice.clone(), is_shown: true }).await? else {
        return show(visit, &choice, Some("Nothing is erased yet, since there is more than when you looked.")).await;
    };
    let client = visit.site.client.clone();
    // If no model can fill the journal's gap now, the next learning does.
    tokio::spawn(async move { client.ask_quietly(RewriteJournal(choice.text)).await });
    Ok(html! { div.card.padded data-clears { p.plain { (erased.receipt()) } } }.into())
}
