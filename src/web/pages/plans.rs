//! Plans: the list, one with its steps, and editing its note.

use anyhow::Result;
use crab_store::session::Goal;
use crab_store::text;
use crab_store::workspace::stem;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, Tab};
use super::links;
use super::parts::{MOST_BYTES, action, empty, fitting, hidden, outside_tag, paging, prose, tag, those_fitting};
use super::reply::{Done, Visit};
use crate::api::{DraftPlan, SteerPlan};
use crate::notebook::version_of;
use crate::plan::{self, Does, Plan, Prompt, Standing, Status, Step, view};
use crate::runtime::plans::Order;
use crate::web::fault::Fault;

const SHOWN: usize = 30;

fn address(page: &str, name: &str) -> String {
    links::to(page, &[("name", name)])
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    name: String,
    skip: usize,
}

pub async fn list(visit: &Visit, Wanted { skip, .. }: Wanted) -> Result<Markup> {
    let all = view::all(visit.store(), Some(visit.site.client.router.spending()))?;
    let shown = all.iter().skip(skip).take(SHOWN);
    let content = html! {
        p.crumb { a href="/today" { "Today" } }
        h1 { "Plans" }
        @if all.is_empty() {
            (empty(
                "No plans",
                "A plan is work of several steps, which may take days. Say below what it should achieve.",
            ))
        } @else {
            ul.rows.card { @for it in shown.clone() { li {
                a.row href=(address(if it.status.is_some() { "/plan" } else { "/plan/edit" }, &it.name)) {
                    span.lead dir="auto" { (it.name) }
                    span.meta {
                        @if it.needs_owner { span.tag.warn { "needs you" } }
                        @if it.steps > 0 { span { (it.done) " of " (it.steps) " done" } }
                        span { (text::label(&it.now, 80)) }
                    }
                }
            } } }
        }
        (paging(skip, shown.len(), all.len(), SHOWN, |skip| links::to("/plans", &[("skip", skip)])))
        form.add method="post" action="/plans" {
            input #new-plan name="text" required aria-label="A new plan’s goal"
                placeholder="What should a new plan achieve?"
                autocomplete="off";
            button data-busy="Drafting…" { "Draft" }
        }
    };
    Ok(layout::page(visit, Tab::Today, "Plans", content))
}

pub async fn page(visit: &Visit, Wanted { name, skip }: Wanted) -> Result<Markup> {
    let (store, client) = (visit.store(), &visit.site.client);
    let path = plan::find(store, &name).map_err(|error| Fault::missing(error.to_string()))?;
    let standing = Standing::of(store, Some(client.router.spending()), Plan::at(store, &path)?)?;
    let (Standing { plan, course, .. }, name) = (&standing, stem(&path));
    let reply = |prompt: &str, order: &str, button| {
        action("/plan", &[("name", &name), ("order", order), ("prompt", prompt)], button)
    };
    let button = |order: &str, button| reply("", order, button);
    let answer = |prompt: &str, label: &str| {
        html! {
            form.add method="post" action="/plan" {
                (hidden(&[("name", &name), ("order", "answer"), ("prompt", prompt)]))
                input name="text" required aria-label=(label) placeholder=(label) autocomplete="off";
                button.primary { "Send" }
            }
        }
    };
    let (steps, shown) =
        those_fitting(plan.steps.iter().skip(skip).map(|it| step(visit, &standing, it)), MOST_BYTES * 3 / 4);
    let content = html! {
        p.crumb { a href="/plans" { "Plans" } }
        header.top {
            div {
                h1 dir="auto" { (name) }
                p.meta { (tag(plan.status)) @if plan.outside { (outside_tag()) } span { (view::budget(&standing)) } }
            }
            div.actions {
                @match plan.status {
                    Status::Proposed => (button("approve", html! { button.primary { "Start" } })),
                    Status::Paused => (button("approve", html! { button.primary { "Go on" } })),
                    Status::Active => (button("pause", html! { button { "Pause" } })),
                    Status::Done | Status::Cancelled => {}
                }
                @if !plan.status.has_ended() {
                    a.button href=(address("/plan/edit", &name)) { "Edit" }
                    (button("cancel", html! { button.danger { "Cancel the plan" } }))
                }
                a.button href=(links::in_obsidian(&store.workspace, &path)) { "Open in Obsidian" }
            }
        }
        (fitting(&plan.aim(), MOST_BYTES / 10, prose).0)
        @if let Some(repository) = &plan.repository { p { "It works in a copy of " code { (repository) } "." } }
        @if plan.status == Status::Active && !client.has_gateway().await {
            p.banner { span { "Its steps are taken only while " code { "crab gateway" } " runs." } }
        }
        @for prompt in standing.prompts() {
            @let id = &standing.id_of(prompt);
            @match prompt {
                Prompt::Start => {}
                Prompt::Question(step, _) => section {
                    h2 dir="auto" { (text::label(&step.text, 200)) } (answer(id, "Your answer"))
                },
                Prompt::Stuck(step, _) => section {
                    h2 { (step.label()) " is stuck" }
                    div.actions {
                        (reply(id, "approve", html! { button { "Try again" } }))
                        (reply(id, "skip", html! { button { "Go on without it" } }))
                    }
                    (answer(id, "Or say how to do it"))
                },
                Prompt::Budget => section {
                    h2 { "It has used its budget" }
                    (reply(id, "approve", html! { button.primary { "Allow as much again" } }))
                },
                Prompt::Diff => section {
                    h2 { "Its changes wait for your yes" }
                    (prose(course.offer.as_ref().map_or("", |offer| &offer.shown)))
                    p { "The whole diff is " code { (plan.diff_path().display()) } "." }
                    (reply(id, "approve", html! { button.primary { "Apply them" } }))
                },
            }
        }
        section { h2 { "Steps" } ol.rows.card { @for step in steps { (step) } } }
        (paging(skip, shown, plan.steps.len(), SHOWN, |skip| links::to("/plan", &[("name", &name), ("skip", skip)])))
        @if let Some(report) = &course.report { p { a href=(links::note(report.as_ref())) { "Read its report" } } }
    };
    Ok(layout::page(visit, Tab::Today, "A plan", content))
}

fn step(visit: &Visit, standing: &Standing, step: &Step) -> Markup {
    let (store, key) = (visit.store(), step.key());
    let session = standing.course.tries.iter().rfind(|it| it.step == key).and_then(|it| it.session.as_ref());
    let rendered = step.render(&standing.plan.steps, &store.clock);
    html! {
        li { div.row {
            span.lead dir="auto" {
                @if step.name != step.text { strong { (text::label(&step.name, 20)) } " " }
                @if step.does == Does::Run { code { (text::clip(&step.text, 1000)) } }
                @else { (text::clip(&step.text, 1000)) }
            }
            span.meta {
                @if step.does != Does::Work { (tag(format!("{:?}", step.does).to_lowercase())) }
                @if step.is_done || standing.plan.status == Status::Active {
                    (tag(view::stage(store, step, standing.stage(step))))
                }
                @for detail in rendered.lines().skip(1).take(12) {
                    span { (text::label(detail.trim_start_matches([' ', '-']), 200)) }
                }
                @if let Some(session) = session { a href=(links::session(session)) { "Its session" } }
            }
            @if let Some(end) = standing.ends(step).next_back() { (fitting(&end.text, MOST_BYTES / 20, prose).0) }
        } }
    }
}

pub async fn editor(visit: &Visit, Wanted { name, .. }: Wanted) -> Result<Markup> {
    let store = visit.store();
    let path = plan::find(store, &name).map_err(|error| Fault::missing(error.to_string()))?;
    let content = text::read(&store.workspace.path(&path))?;
    let field = html! { textarea #body name="text" rows="20" aria-label="The plan’s note" autofocus { (content) } };
    let (name, version) = (stem(&path), version_of(&content));
    let content = html! {
        p.crumb { a href="/plans" { "Plans" } }
        h1.statement dir="auto" { (name) }
        @if let Err(unreadable) = Plan::read(store, &path) { p.banner { (text::capitalised(&unreadable.cause)) } }
        @if field.0.len() > MOST_BYTES {
            (empty("This plan is too long to edit here", "Open it in Obsidian or any editor."))
        } @else {
            form.editor method="post" action="/plan/edit" data-keeps=(version) {
                (hidden(&[("name", &name), ("version", &version)]))
                (field)
                div.actions { button.primary { "Save" } a.button href="/plans" data-discards { "Cancel" } }
            }
        }
    };
    Ok(layout::page(visit, Tab::Today, "Editing a plan", content))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Given {
    name: String,
    order: String,
    prompt: String,
    version: String,
    text: String,
}

pub async fn add(visit: &Visit, Given { text, .. }: Given) -> Result<Done> {
    let path = visit.ask(DraftPlan(Goal { text, ..Goal::default() })).await?;
    Ok(Done { go: Some(address("/plan", &stem(&path))), ..Done::default() })
}

pub async fn steer(visit: &Visit, Given { name, order, prompt, text, .. }: Given) -> Result<Done> {
    let order = match order.as_str() {
        "approve" => Order::Approve,
        "pause" => Order::Pause,
        "cancel" => Order::Cancel,
        "skip" => Order::Skip,
        _ => Order::Answer(text),
    };
    let only = Some(prompt).filter(|id| !id.is_empty());
    Ok(visit.ask(SteerPlan(plan::find(visit.store(), &name)?, order, only)).await?.into())
}

pub async fn save(visit: &Visit, Given { name, version, text, .. }: Given) -> Result<Done> {
    let receipt = visit.ask(SteerPlan(plan::find(visit.store(), &name)?, Order::Edit { version, text }, None)).await?;
    Ok(Done { go: Some(address("/plan", &name)), ..receipt.into() })
}
