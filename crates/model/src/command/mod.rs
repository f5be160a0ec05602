//! A program on this machine as a model. It is started anew for each request, and only writes text.

mod claude;
mod codex;
mod exchange;

use std::path::Path;
use std::process::Stdio;

use anyhow::Context;
use crab_store::config::{Home, NamedModel, Preset, Program, launcher};
use crab_store::group::Group;
use crab_store::text;
use crab_store::workspace::Workspace;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use self::exchange::{Asked, Heard};
use crate::{Message, Model, ModelError, Profile, Progress, Reply, Request, Trouble, Watch};

const MAX_OUTPUT_BYTES: u64 = 16 << 20;
const MAX_ERROR_BYTES: u64 = 64 << 10;

pub struct Command {
    program: Program,
    named: NamedModel,
    profile: Profile,
    home: Home,
    workspace: Workspace,
}

impl Command {
    pub fn new(program: Program, named: &NamedModel, profile: Profile, home: &Home, workspace: &Workspace) -> Self {
        Self { program, named: named.clone(), profile, home: home.clone(), workspace: workspace.clone() }
    }

    pub fn is_blind(&self) -> bool {
        self.program.preset.is_none()
    }

    /// A program takes one message, so the conversation goes into that. No text in it can start another turn.
    fn prompt(&self, request: &Request) -> anyhow::Result<String> {
        if let [Message::User { text, .. }] = &request.messages[..] {
            return Ok(text.clone());
        }
        let turns = request.messages.iter().map(|message| {
            let (role, text) = match message {
                Message::Assistant { text, .. } => ("assistant", text),
                Message::User { text, .. } | Message::Result { text, .. } => ("user", text),
            };
            (role, text.replace("<turn", "<\\turn").replace("</turn", "<\\/turn"))
        });
        self.workspace.prompt("model-turns", json!({ "turns": turns.collect::<Vec<_>>() }))
    }

    /// Returns the program, and what to write to it.
    fn start(&self, request: &Request, folder: &Path) -> anyhow::Result<(Group, String)> {
        let Program { preset, command: program, args, env } = &self.program;
        let images = request.messages.iter().flat_map(|message| match message {
            Message::User { images, .. } => &images[..],
            _ => &[],
        });
        let asked = Asked {
            folder,
            model: self.named.model.split_once('/').map_or("", |(_, model)| model),
            effort: self.named.reasoning.as_deref(),
            system: &request.system,
            prompt: self.prompt(request)?,
            images: images.collect(),
        };
        let mut command = launcher(&self.home, program, env)?;
        let own = |name: &str| env.get(name).map(Into::into).or_else(|| std::env::var_os(name));
        let input = match preset {
            Some(Preset::Claude) => claude::prepare(&mut command, &asked, own("CLAUDE_CONFIG_DIR"))?,
            Some(Preset::Codex) => codex::prepare(&mut command, &asked, own("CODEX_HOME"))?,
            None => format!("{}\n\n{}", asked.system, asked.prompt).trim_start().to_owned(),
        };
        command.args(args.iter().map(|argument| argument.replace("{model}", asked.model))).current_dir(folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok((Group::start(&mut command).with_context(|| format!("cannot start {program}"))?, input))
    }

    fn hear(&self, line: &[u8]) -> Heard {
        let event = || serde_json::from_slice(line).unwrap_or_default();
        match self.program.preset {
            Some(Preset::Claude) => claude::hear(&event()),
            Some(Preset::Codex) => codex::hear(&event()),
            None => Heard::Text(String::from_utf8_lossy(line).into()),
        }
    }
}

#[async_trait::async_trait]
impl Model for Command {
    fn profile(&self) -> Profile {
        self.profile.clone()
    }

    async fn complete(&self, request: &Request, watch: Watch<'_>) -> Result<Reply, ModelError> {
        let folder = tempfile::tempdir_in(self.home.run()).context("cannot make a folder for the program")?;
        let (mut group, input) = self.start(request, folder.path())?;
        let child = &mut group.child;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut stdin, stdout), mut stderr) = pipes.context("it has no pipes")?;
        // A program that ends without reading says why on its other pipes.
        tokio::spawn(async move { stdin.write_all(input.as_bytes()).await });
        let errors = tokio::spawn(async move {
            let mut start = Vec::new();
            let _ = (&mut stderr).take(MAX_ERROR_BYTES).read_to_end(&mut start).await;
            let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
            String::from_utf8_lossy(&start).into_owned()
        });
        let (mut output, mut line, mut text) =
            (BufReader::new(stdout.take(MAX_OUTPUT_BYTES)), Vec::new(), String::new());
        let patience = request.patience.first;
        let silence = |_| ModelError::silence(patience);
        while tokio::time::timeout(patience, output.read_until(b'\n', &mut line))
            .await
            .map_err(silence)?
            .is_ok_and(|read| read > 0)
        {
            match self.hear(&std::mem::take(&mut line)) {
                Heard::Text(more) => {
                    text += &more;
                    watch(Progress::Text(more));
                }
                Heard::End(reply) if reply.text.is_empty() => return Ok(Reply { text, ..reply }),
                Heard::End(reply) => return Ok(reply),
                Heard::Failure(error) => return Err(error),
                Heard::Nothing => {}
            }
        }
        drop(output);
        let status = tokio::time::timeout(patience, child.wait()).await.map_err(silence)?.context("it was lost")?;
        if status.success() && self.program.preset.is_none() {
            return Ok(Reply { text, ..Reply::default() });
        }
        group.kill();
        let errors = errors.await.unwrap_or_default();
        let last = errors.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it said nothing");
        Err(Trouble::Breakdown.error(format!(
            "{} ended with {status}: {}",
            self.program.command,
            text::label(last, 80)
        )))
    }
}
