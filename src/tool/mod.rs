//! What a model can do, and the gate that every call goes through.

mod amend;
pub mod audit;
mod call;
mod disarm;
mod exec;
mod files;
mod find;
mod gate;
mod guest;
mod handover;
mod inert;
mod instructions;
pub mod knowledge;
mod leads;
mod mcp;
mod menu;
mod pages;
mod paths;
pub mod permissions;
mod question;
mod remember;
mod remind;
mod scratchpad;
mod search;
pub mod skills;
mod tasks;
mod undo;
pub mod web;

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

pub use amend::words_to_forget;
use audit::{Stage, Trail};
pub use call::{Call, Output};
pub use disarm::Disarmer;
use gate::Admission;
pub use gate::{Address, Confinement, Effect, Owner, Permit, Place};
pub use guest::Guest;
pub use menu::{Form, INTENTS};
use permissions::Scope;
pub use question::{Question, quoted};
pub use tasks::is_task_done;

use crate::notebook::Memory;
use crate::notebook::marked::Marked;
use crab_model::{Profile, ToolSpec, schema_for};
use crab_store::Store;
use crab_store::config::Offer;
use crab_store::session::{Consent, ToolCall, ToolResult};

/// A model with less room is offered only the first few tools, and finds the others on demand.
const ROOM_FOR_ALL: usize = 5000;
/// Their receipts and errors name tasks, lists and reminders, some of which may be marked.
const NAMING: [&str; 8] = ["remind", "task", "finish", "checklist", "remember", "undo", "forget", "why"];

#[async_trait::async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// Its arguments for a model that chose it for what was said.
    fn form(&self, _: &Memory, _: &str) -> Result<Form> {
        Ok(Form::of(self.spec().parameters))
    }

    /// What the call would do. It does nothing yet.
    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>>;

    /// The same for the owner, as the words after "May I". Each text of the model's is [`quoted`].
    fn deed(&self, call: &Call<'_>) -> Result<String> {
        Ok(question::using(&self.spec().name, call.arguments))
    }

    /// What a lasting yes to the call would allow.
    fn scope(&self, _: &Call<'_>) -> Option<Scope> {
        None
    }

    /// An error is for the model to read, and does not end the turn.
    async fn run(&self, call: &Call<'_>, permit: Permit) -> Result<Output>;
}

fn spec<Arguments: schemars::JsonSchema>(name: &str, description: &str) -> ToolSpec {
    ToolSpec { name: name.into(), description: description.into(), parameters: schema_for::<Arguments>() }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Offered {
    Always,
    WithRoom,
    OnDemand,
}

impl Offered {
    fn to(self, model: &Profile) -> bool {
        self <= if model.room() >= ROOM_FOR_ALL { Self::WithRoom } else { Self::Always }
    }
}

/// What came of a call.
pub enum Called {
    Ran {
        result: ToolResult,
        receipt: Option<String>,
    },
    /// It needs the owner's approval.
    Waits(Question),
}

pub struct Tools {
    own: Vec<(Offered, Arc<dyn Tool>)>,
    mcp: mcp::Servers,
    trail: Trail,
    is_served: bool,
}

impl Tools {
    /// `is_served` says whether a gateway is there to fire reminders and send messages. It only words receipts.
    pub fn new(is_served: bool) -> Self {
        use Offered::{Always, OnDemand, WithRoom};
        let own: Vec<(Offered, Arc<dyn Tool>)> = vec![
            (Always, Arc::new(search::SearchMemory)),
            (Always, Arc::new(remember::Remember)),
            (WithRoom, Arc::new(remind::Remind)),
            (WithRoom, Arc::new(tasks::Tasks)),
            (WithRoom, Arc::new(tasks::Finish)),
            (WithRoom, Arc::new(pages::Checklist)),
            (WithRoom, Arc::new(amend::Forget)),
            (WithRoom, Arc::new(amend::Why)),
            (WithRoom, Arc::new(undo::Undo)),
            (WithRoom, Arc::new(files::ReadFile)),
            (WithRoom, Arc::new(files::WriteFile)),
            (WithRoom, Arc::new(files::EditFile)),
            (WithRoom, Arc::new(files::ListDir)),
            (WithRoom, Arc::new(exec::Exec)),
            (WithRoom, Arc::new(web::Search)),
            (WithRoom, Arc::new(web::Fetch)),
            (Always, Arc::new(find::FindTool)),
            (OnDemand, Arc::new(pages::People)),
            (OnDemand, Arc::new(scratchpad::Scratchpad)),
            (OnDemand, Arc::new(remind::MoveZone)),
            (OnDemand, Arc::new(knowledge::SaveKnowledge)),
            (OnDemand, Arc::new(handover::Message)),
            (OnDemand, Arc::new(handover::Spawn)),
            (OnDemand, Arc::new(handover::Subagents)),
            (OnDemand, Arc::new(skills::LoadSkill)),
            (OnDemand, Arc::new(instructions::DraftSkill)),
            (OnDemand, Arc::new(instructions::ChangeIdentity)),
        ];
        Self { own, mcp: mcp::Servers::default(), trail: Trail::default(), is_served }
    }

    /// The tools in the prompt. They depend on the model alone, so they never change under it.
    pub fn specs(&self, model: &Profile) -> Vec<ToolSpec> {
        let offered = self.own.iter().filter(|(offered, _)| offered.to(model));
        match model.tools {
            Offer::Listed => offered.map(|(_, tool)| tool.spec()).chain([find::call_spec()]).collect(),
            Offer::Chosen => Vec::new(),
        }
    }

    /// Ends the MCP servers. Each starts again when it is next needed.
    pub fn stop_servers(&self) {
        self.mcp.stop();
    }

    async fn named(&self, store: &Store, name: &str) -> Result<Arc<dyn Tool>> {
        let own = self.own.iter().find(|(_, tool)| tool.spec().name == name);
        let found = match own {
            Some((_, tool)) => Some(tool.clone()),
            None => self.mcp.named(store, name).await?,
        };
        found.with_context(|| format!("there is no tool named {name}"))
    }

    /// `call` holds no arguments yet. An error means that the audit trail cannot be written.
    pub async fn call(&self, call: Call<'_>, asked: &ToolCall) -> Result<Called> {
        let (name, arguments) = (asked.tool(), asked.tool_arguments());
        let call = Call { arguments: &arguments, ..call };
        let marked = (!call.has_read_outside && NAMING.contains(&name)).then(|| Marked::read(call.store));
        let ran = |output: Result<Output>, reached_out: bool| {
            let (error, output) = (output.is_err(), output.unwrap_or_else(|error| format!("{error:#}").into()));
            let mut text = call.store.masker.mask(&output.text);
            if output.is_receipt && call.has_made_up_address() {
                text = Disarmer::new(call.memory, call.session).text(&text);
            }
            let outside = output.outside || reached_out || marked.as_ref().is_some_and(|marked| marked.is_in(&text));
            let receipt = output.is_receipt.then(|| text.clone());
            Ok(Called::Ran { result: ToolResult { call: asked.id.clone(), text, error, outside }, receipt })
        };
        let planned = self.named(call.store, name).await.and_then(|tool| Ok((tool.effects(&call)?, tool)));
        let (effects, tool) = match planned {
            Ok(planned) => planned,
            Err(error) => return ran(Err(error), false),
        };
        let note = |stage| self.trail.add(call.store, &call.session.id, name, &effects, stage);
        let admit = |owner| gate::admit(&effects, call.has_read_outside, owner, &call.store.config.tools.policy);
        let (permit, stage) = match admit(call.owner) {
            Admission::Granted(permit) if call.owner == Owner::HasApproved => (permit, Stage::Approved),
            Admission::Granted(permit) => (permit, Stage::Allowed),
            Admission::Refused => {
                note(Stage::Denied)?;
                return ran(Err(anyhow::anyhow!("refused: the owner's policy forbids it")), false);
            }
            Admission::Ask(reason) => match (admit(Owner::HasPermitted), tool.scope(&call)) {
                (Admission::Granted(permit), Some(scope))
                    if permissions::covers(&call.store.workspace, &call.session.id, &scope)? =>
                {
                    (permit, Stage::Permitted)
                }
                (if_permitted, scope) => {
                    let scope = scope.filter(|_| matches!(if_permitted, Admission::Granted(_)));
                    return match tool.deed(&call) {
                        Ok(deed) => note(Stage::Asked).map(|()| Called::Waits(Question { deed, reason, scope })),
                        Err(error) => ran(Err(error), false),
                    };
                }
            },
        };
        note(stage)?;
        let output = tool.run(&call, permit).await;
        note(if output.is_ok() { Stage::Done } else { Stage::Failed })?;
        // Even an error may quote the other side.
        ran(output, effects.iter().any(|effect| matches!(effect, Effect::Network(_))))
    }

    /// Keeps a yes that is to last beyond the call. Returns what to tell the owner of it.
    pub async fn permit(&self, call: Call<'_>, asked: &ToolCall, consent: Consent) -> Result<Option<String>> {
        let session = match consent {
            Consent::Refused | Consent::Once => return Ok(None),
            Consent::Session => Some(call.session.id.as_str()),
            Consent::Always => None,
        };
        let tool = self.named(call.store, asked.tool()).await.ok();
        Ok(Some(match tool.and_then(|tool| tool.scope(&Call { arguments: &asked.arguments, ..call })) {
            Some(scope) => permissions::grant(call.store, scope, session)?,
            None => "That can only be allowed one call at a time, so I will ask again.".into(),
        }))
    }

    /// Notes that the owner said no.
    pub fn decline(&self, store: &Store, session: &str, asked: &ToolCall) -> Result<()> {
        self.trail.add(store, session, asked.tool(), &[], Stage::Declined)
    }
}

/// For a [`Call`] that is yet to get its own.
pub const NO_ARGUMENTS: &Value = &Value::Null;
