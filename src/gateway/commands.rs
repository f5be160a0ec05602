//! Slash commands. Code answers them, in every channel, without waiting for a turn.

use anyhow::Result;

use super::core::Core;
use super::status::Status;
use crate::tool::permissions;
use crab_store::config::{Job, suggest};
use crab_store::session::{Conversation, Event, Incoming, MessageKind, Outcome, Session, new_id};
use crab_store::text;

/// Each command as it is typed, and what it does.
pub const COMMANDS: &[(&str, &str)] = &[
    ("/new", "end this session, learn from it and start afresh"),
    ("/stop", "stop the answer under way, and drop those that wait"),
    ("/remember", "save the text after it as a note"),
    ("/forget", "erase a note, or any words, from everywhere"),
    ("/why", "show what the last answer drew on, or why I believe what you name"),
    ("/undo", "take back the last change to memory"),
    ("/review", "accept or reject the notes that wait for you"),
    ("/learned", "show what the last session taught"),
    ("/search", "search notes and conversations for the words after it"),
    ("/profile", "show what I keep in mind about you"),
    ("/tasks", "list the open tasks"),
    ("/list", "show your lists, or the one that you name"),
    ("/remind", "set a reminder: /remind Tuesday at 9 to call mum"),
    ("/reminders", "list the reminders, or `cancel` one by name"),
    ("/snooze", "bring the last reminder back in 15 minutes, or when you say"),
    ("/done", "close the task that last came up"),
    ("/timezone", "show your time zone, name the one that you are in, or go `home`"),
    ("/approve", "allow what I asked about; add `session` or `always` to make it last"),
    ("/deny", "refuse what I asked about"),
    ("/permissions", "list what I may do without asking, or `revoke` one by name"),
    ("/agents", "list the subagents, or `cancel` one by name"),
    ("/pause", "stop all model and tool activity"),
    ("/resume", "go on after a pause"),
    ("/model", "show the model, or name one for this session"),
    ("/status", "show what is waiting and what was spent"),
    ("/help", "list these commands"),
];

/// A command's name in lower case, and the text after it. A path such as `/etc/hosts` is no command.
pub(super) fn split(text: &str) -> Option<(String, &str)> {
    let text = text.trim();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let name = word.to_lowercase();
    let is_known = COMMANDS.iter().any(|(known, _)| *known == name);
    let is_mistyped =
        rest.is_empty() && name.strip_prefix('/').is_some_and(|name| name.chars().all(char::is_alphabetic));
    (is_known || is_mistyped).then_some((name, rest.trim()))
}

pub(super) fn is(command: &str, message: &Incoming) -> bool {
    message.kind == MessageKind::Command && split(&message.text).is_some_and(|(name, _)| name == command)
}

pub(super) fn classify(message: Incoming) -> Incoming {
    match split(&message.text).filter(|_| message.kind == MessageKind::Speech) {
        Some((name, _)) if ["/approve", "/deny"].contains(&&*name) => {
            Incoming { kind: MessageKind::Verdict, ..message }
        }
        Some(_) => Incoming { kind: MessageKind::Command, ..message },
        None => message,
    }
}

/// What the owner typed in the terminal, as a message.
pub fn message(text: &str) -> Incoming {
    classify(Incoming { id: new_id(), text: text.trim().into(), ..Incoming::default() })
}

impl Core {
    /// Carries out `/stop`, and returns its answer.
    pub(super) fn stop(&self, conversation: &Conversation) -> Result<&'static str> {
        Ok(if self.stop_where(conversation, |_| true)? > 0 { "Stopped." } else { "There is nothing to stop." })
    }

    /// Answers the commands that wait in a conversation.
    pub(super) async fn obey(&self, conversation: &Conversation) -> Result<()> {
        let lane = self.lane(conversation);
        let _one_at_a_time = lane.command.lock().await;
        for session in self.sessions_of(conversation) {
            let waiting: Vec<Incoming> = session.log().unanswered().into_iter().cloned().collect();
            for message in waiting.iter().filter(|message| message.kind == MessageKind::Command) {
                // A crash can tear a write between the answer's line and the line that ends the command.
                let answers_it =
                    |event: &Event| matches!(event, Event::Notice { message: Some(id), .. } if *id == message.id);
                if session.log().events().any(answers_it) {
                    session.append([Event::ended(&message.id, Outcome::Answered)])?;
                    continue;
                }
                let (answer, outcome) = match self.command(&session, message).await {
                    Ok(answer) => (answer, Outcome::Answered),
                    Err(error) => (format!("{error:#}"), Outcome::Failed),
                };
                session.append([Event::notice(Some(&message.id), answer), Event::ended(&message.id, outcome)])?;
            }
        }
        Ok(())
    }

    async fn command(&self, session: &Session, message: &Incoming) -> Result<String> {
        // The one command that has no slash is the yes to a preview of forgetting.
        let (name, rest) = split(&message.text).unwrap_or(("/forget".into(), "yes"));
        if let Some(answer) = self.memory_command(session, message, &name, rest).await? {
            return Ok(answer);
        }
        if let Some(answer) = self.reminder_command(session, message, &name, rest).await? {
            return Ok(answer);
        }
        match name.as_str() {
            "/agents" => self.agents(rest),
            "/permissions" => self.permissions(rest),
            "/pause" | "/resume" => self.set_paused(name == "/pause"),
            "/new" if rest.is_empty() => Ok("New session.".into()),
            "/new" => Ok("New session. The text after /new was not sent: please send it again.".into()),
            // It acted before it was logged, and a crash tore its answer off.
            "/stop" => Ok("Stopped.".into()),
            "/model" => self.model(session, rest),
            "/status" => Ok(Status::read(&self.services, Some(self)).await?.to_string()),
            "/help" => {
                Ok(COMMANDS.iter().map(|(name, does)| format!("- {name}: {does}")).collect::<Vec<_>>().join("\n"))
            }
            _ => anyhow::bail!("There is no command {name}{}", suggest(&name, COMMANDS.iter().map(|(name, _)| *name))),
        }
    }

    fn permissions(&self, words: &str) -> Result<String> {
        match words.split_once(' ').unwrap_or((words, "")) {
            ("", _) => Ok(permissions::listing(
                &self.services.store,
                &permissions::list(&self.services.store.workspace)?,
                "/permissions revoke",
            )),
            (verb, name) if verb.eq_ignore_ascii_case("revoke") => permissions::revoke(&self.services.store, name),
            _ => anyhow::bail!("Send /permissions to see them, or /permissions revoke and a name."),
        }
    }

    fn model(&self, session: &Session, name: &str) -> Result<String> {
        let config = &self.services.store.config;
        if !name.is_empty() {
            let name = (name != "default").then(|| text::one_line(name));
            name.as_deref().map(|name| config.model(name)).transpose()?;
            session.append([Event::Model { name }])?;
        }
        let chosen = session.log().chosen_model().map(String::from);
        let models: Vec<String> =
            self.services.router.profiles(Job::Chat, chosen.as_deref())?.into_iter().map(|model| model.id).collect();
        let names: Vec<&str> = config.models.keys().map(String::as_str).chain(["provider/model", "default"]).collect();
        let how = if name.is_empty() {
            format!("\nTo change it, send /model and one of: {}.", names.join(", "))
        } else {
            String::new()
        };
        Ok(format!("This session uses {}.{how}", models.join(", then ")))
    }
}
