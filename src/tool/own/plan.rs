//! Plans. A goal or an answer is only logged here, and the runtime passes it on.

use anyhow::{Result, ensure};
use crab_model::{object, one_of};
use crab_store::session::{Event, Goal, Parcel, new_id};
use crab_store::text;
use crab_store::workspace::stem;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notebook::Memory;
use crate::plan::{self, Plan, Prompt, Standing, Status, view};
use crate::tool::{
    About, Call, Effect, Form, Keeps, KeptIn, Output, Permit, Place, Role, Settles, Tool, given, quoted,
};

const MOST_LISTED: usize = 20;

pub struct Plans;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// All that a new plan must achieve, with any times. The planner does not see this conversation
    goal: Option<String>,
    /// The path of a git repository that the owner named, if the goal is to change it
    repository: Option<String>,
    /// The name of a plan whose question the owner's message answers
    answers: Option<String>,
    /// A plan's name
    cancel: Option<String>,
    /// A plan's name, for its steps
    read: Option<String>,
    /// The owner's message is the goal.
    #[schemars(skip)]
    new: Option<bool>,
}

enum Wish {
    Draft(Goal),
    Answer(Plan),
    Cancel(Plan),
    Read(Plan),
    List,
}

fn wish(call: &Call<'_>) -> Result<Wish> {
    let (Arguments { goal, repository, answers, cancel, read, new }, store) = (call.parse()?, call.store);
    let named = |name: Option<String>| given(name).map(|name| Plan::at(store, &plan::find(store, &name)?)).transpose();
    let said = call.session.log().current_words().to_owned();
    let wish = if let Some(text) = given(goal).or((new == Some(true)).then_some(said)) {
        let repository = given(repository);
        let is_named =
            |path: &String| call.recent_words().iter().any(|words| words.contains(path.trim_end_matches('/')));
        ensure!(
            repository.as_ref().is_none_or(is_named),
            "ask the owner for the repository's path, and give it as they do"
        );
        let (text, outside) = call.kept(&text);
        Wish::Draft(Goal { text, repository, outside })
    } else if let Some(plan) = named(answers)? {
        Wish::Answer(plan)
    } else if let Some(plan) = named(cancel)? {
        Wish::Cancel(plan)
    } else {
        return Ok(named(read)?.map_or(Wish::List, Wish::Read));
    };
    ensure!(call.session.log().errand().is_none(), "work in the background cannot make or steer a plan");
    Ok(wish)
}

#[async_trait::async_trait]
impl Tool for Plans {
    fn about(&self) -> About {
        let description = "Make a plan for work of several steps or days, which the owner then approves. Also lists, reads, answers and cancels plans.";
        About {
            intents: &[("make_plan", &[])],
            role: Some(Role::Stands),
            keeps: Some(Keeps { argument: "goal", folder: plan::FOLDER, file: KeptIn::Any }),
            settles: Settles::Tasks,
            ..About::new::<Arguments>("plan", description)
        }
    }

    fn form(&self, memory: &Memory, _: &str) -> Result<Form> {
        let all = plan::read_all(&memory.store).into_iter().flatten().filter(|plan| !plan.outside);
        let names: Vec<String> = all.take(MOST_LISTED).map(|plan| stem(&plan.path)).collect();
        let cancelling = (!names.is_empty()).then(|| object(json!({ "cancel": one_of(&names) })));
        let shapes = ["new", "show"].map(|key| object(json!({ key: { "const": true } })));
        Ok(Form::any_of(shapes.into_iter().chain(cancelling).collect(), memory, "Plans", &names).or_none())
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![match wish(call)? {
            Wish::Draft(_) => Effect::Write(Place::Review),
            Wish::Answer(_) => Effect::Write(Place::OwnersWords),
            Wish::Cancel(_) => Effect::Write(Place::Memory),
            Wish::Read(_) | Wish::List => Effect::Read,
        }])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        Ok(match wish(call)? {
            Wish::Draft(goal) => format!("draft a plan for {}", quoted(&goal.text)),
            Wish::Answer(plan) => format!("give your message to the plan {} as its answer", quoted(&plan.name())),
            Wish::Cancel(plan) => format!("cancel the plan {}", quoted(&plan.name())),
            Wish::Read(_) | Wish::List => "look at your plans".into(),
        })
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let store = call.store;
        let hand_over = |id, parcel| call.session.append([Event::Parcel { id, parcel }]);
        match wish(call)? {
            Wish::Draft(goal) => {
                hand_over(text::random_id(8), Parcel::Plan { goal })?;
                Ok(Output::receipt("I am drafting a plan, and will send it here for your approval.".into()))
            }
            Wish::Answer(plan) => {
                let (standing, text) =
                    (Standing::of(store, None, plan)?, call.session.log().current_words().to_owned());
                let is_asking =
                    standing.prompts().iter().any(|it| matches!(it, Prompt::Question(..) | Prompt::Stuck(..)));
                ensure!(is_asking && !text.is_empty(), "that plan waits for no answer");
                hand_over(new_id(), Parcel::Answer { plan: standing.plan.id.clone(), text })?;
                let receipt = format!("The plan “{}” gets your message as its answer.", standing.plan.name());
                Ok(Output { outside: standing.plan.outside, ..Output::receipt(receipt) })
            }
            Wish::Cancel(plan) => {
                ensure!(!plan.status.has_ended(), "that plan has ended");
                plan.set(store, "status", Status::Cancelled)?;
                Ok(Output {
                    outside: plan.outside,
                    ..Output::receipt(format!("Cancelled the plan “{}”.", plan.name()))
                })
            }
            // A step may have read anything.
            Wish::Read(plan) => {
                Ok(Output::marked(call.part_of(&view::whole(store, &Standing::of(store, None, plan)?), None)?, true))
            }
            Wish::List => {
                let is_marked =
                    plan::read_all(store).iter().any(|plan| plan.as_ref().map_or(true, |plan| plan.outside));
                Ok(call
                    .shown_if_chosen(Output::marked(view::listing(&view::all(store, None)?, MOST_LISTED), is_marked)))
            }
        }
    }
}
