//! The one way from a call, through the gate, to its tool.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use crab_model::{Profile, ToolSpec};
use crab_store::Store;
use crab_store::session::{Consent, Session, ToolCall, ToolResult};
use serde_json::Value;

use super::browser::Browsing;
use super::catalog::fit;
use super::gate::{Admission, Effect, Owner, Question, Stage, Trail, admit, permissions};
use super::guest::{self, Guest};
use super::own::{self, CATALOG};
use super::servers::Servers;
use super::{Call, Form, Found, Output, Tool};
use crate::notebook::Memory;
use crate::notebook::marked::Marked;
use crate::sandbox::Processes;

/// Of a server's tools, a model is shown this many to choose among.
const MOST_REMOTE: usize = 12;

/// Who makes a call.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub memory: &'a Memory,
    pub session: &'a Session,
    pub model: &'a Profile,
    /// As of when the model made the call.
    pub has_read_outside: bool,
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
    pub processes: Processes,
    servers: Servers,
    trail: Trail,
    is_served: bool,
}

impl Tools {
    /// `is_served` says whether a gateway is there to fire reminders, send messages and keep commands running.
    pub fn new(is_served: bool) -> Self {
        Self { processes: Processes::default(), servers: Servers::default(), trail: Trail::default(), is_served }
    }

    /// Ends the commands in the background, and the MCP servers. Each of those starts again when it is next needed.
    pub fn stop_programs(&self) {
        self.processes.stop_all();
        self.servers.stop();
    }

    async fn named(&self, store: &Store, name: &str) -> Result<Arc<dyn Tool>> {
        let found = match name.split_once('/') {
            Some((server, _)) => {
                let listed = self.servers.of(store, server).await?;
                let found = listed.into_iter().find(|tool| tool.spec.name == name);
                found.map(|tool| if tool.is_browsers { Arc::new(Browsing(tool)) as _ } else { Arc::new(tool) as _ })
            }
            None => own::named(name),
        };
        found.with_context(|| format!("there is no tool named {name}"))
    }

    fn given<'a>(&'a self, caller: Caller<'a>, arguments: &'a Value) -> Call<'a> {
        let Caller { memory, session, model, has_read_outside } = caller;
        let (store, servers, processes, is_served) = (&*memory.store, &self.servers, &self.processes, self.is_served);
        Call {
            store,
            memory,
            catalog: &CATALOG,
            servers,
            processes,
            is_served,
            session,
            model,
            arguments,
            has_read_outside,
        }
    }

    /// An error means that the audit trail cannot be written.
    pub async fn call(&self, caller: Caller<'_>, owner: Owner, asked: &ToolCall) -> Result<Called> {
        let (name, arguments) = (asked.tool(), asked.tool_arguments());
        let call = self.given(caller, &arguments);
        let looked_up = async {
            let tool = self.named(call.store, name).await?;
            anyhow::Ok((tool.look_up(&call).await?, tool))
        };
        let (found, tool) = match looked_up.await {
            Ok((found, tool)) => (found, Ok(tool)),
            Err(error) => (Found::default(), Err(error)),
        };
        let (as_made, call) = (call, Call { arguments: found.arguments.as_ref().unwrap_or(&arguments), ..call });
        let names_notes = CATALOG.get(name).is_some_and(|about| about.names_notes);
        let marked = (!call.has_read_outside && names_notes).then(|| Marked::read(call.store));
        let ran = |output: Result<Output>, reached_out: bool| {
            let (error, output) = (output.is_err(), output.unwrap_or_else(|error| format!("{error:#}").into()));
            let mut text = call.store.masker.mask(&output.text);
            if output.is_receipt && as_made.has_made_up_address() {
                text = call.disarmer().text(&text);
            }
            let outside = output.outside
                || found.outside
                || reached_out
                || marked.as_ref().is_some_and(|marked| marked.is_in(&text));
            let receipt = output.is_receipt.then(|| text.clone());
            Ok(Called::Ran {
                result: ToolResult { call: asked.id.clone(), text, error, outside, images: output.images },
                receipt,
            })
        };
        let planned = tool.and_then(|tool| Ok((tool.effects(&call)?, tool)));
        let (effects, tool) = match planned {
            Ok(planned) => planned,
            Err(error) => return ran(Err(error), false),
        };
        let note = |stage| self.trail.add(call.store, &call.session.id, name, &effects, stage);
        let verdict = |owner| admit(&effects, call.has_read_outside, owner, &call.store.config.tools.policy);
        // An event or a mailbox may have changed while the owner thought about it.
        let is_as_asked = || tool.deed(&call).is_ok_and(|deed| Question::was_about(&deed, &call.session.log()));
        let (permit, stage) = match verdict(owner) {
            Admission::Granted(permit) if permit.covers(Effect::Notify) && !is_as_asked() => {
                note(Stage::Denied)?;
                return ran(Err(anyhow!("It has changed since I asked, so I have done nothing. Ask me again.")), false);
            }
            Admission::Granted(permit) if owner == Owner::HasApproved => (permit, Stage::Approved),
            Admission::Granted(permit) => (permit, Stage::Allowed),
            Admission::Refused => {
                note(Stage::Denied)?;
                return ran(Err(anyhow!("refused: the owner's policy forbids it")), false);
            }
            Admission::Ask(reason) => match (verdict(Owner::HasPermitted), tool.scope(&call)) {
                (Admission::Granted(permit), Some(scope))
                    if permissions::covers(&call.store.workspace, &call.session.id, &scope)? =>
                {
                    (permit, Stage::Permitted)
                }
                (if_permitted, scope) => {
                    let scope = scope.filter(|_| matches!(if_permitted, Admission::Granted(_)));
                    return match tool.deed(&call) {
                        Ok(deed) => note(Stage::Asked)
                            .map(|()| Called::Waits(Question { deed, reason, scope, outside: found.outside })),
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
    pub async fn permit(&self, caller: Caller<'_>, asked: &ToolCall, consent: Consent) -> Result<Option<String>> {
        let call = self.given(caller, &asked.arguments);
        let session = match consent {
            Consent::Refused | Consent::Once => return Ok(None),
            Consent::Session => Some(call.session.id.as_str()),
            Consent::Always => None,
        };
        let tool = self.named(call.store, asked.tool()).await.ok();
        Ok(Some(match tool.and_then(|tool| tool.scope(&call)) {
            Some(scope) => permissions::grant(call.store, scope, session)?,
            None => "That can only be allowed one call at a time, so I will ask again.".into(),
        }))
    }

    /// Notes that the owner said no.
    pub fn decline(&self, store: &Store, session: &str, asked: &ToolCall) -> Result<()> {
        self.trail.add(store, session, asked.tool(), &[], Stage::Declined)
    }

    /// What another assistant asks through `crab mcp`. Returns the answer, as text.
    pub async fn serve(&self, memory: &Memory, guest: Guest) -> Result<String> {
        guest::serve(&self.trail, memory, guest).await
    }

    /// Those of a server's tools that best fit a request.
    pub async fn remote_menu(&self, store: &Store, server: &str, request: &str) -> Result<Vec<ToolSpec>> {
        let mut specs: Vec<ToolSpec> =
            self.servers.of(store, server).await?.into_iter().map(|tool| tool.spec).collect();
        specs.sort_by_cached_key(|spec| std::cmp::Reverse(fit(request, &spec.name, &spec.description)));
        specs.truncate(MOST_REMOTE);
        Ok(specs)
    }

    /// `choice` is an intent or a tool. An argument that is copied is made of the words of `said`.
    pub async fn form(&self, memory: &Memory, choice: &str, said: &str) -> Result<(Arc<dyn Tool>, Form)> {
        let (name, keys) = CATALOG.for_intent(choice).unwrap_or((choice, &[]));
        let tool = self.named(&memory.store, name).await?;
        let mut form = tool.form(memory, said)?;
        let has = |shape: &Value, key: &str| match shape["properties"].as_object() {
            Some(properties) if key.is_empty() => properties.is_empty(),
            properties => properties.is_some_and(|properties| properties.contains_key(key)),
        };
        form.shapes.retain(|shape| keys.is_empty() || keys.iter().any(|key| has(shape, key)));
        Ok((tool, form))
    }
}
