//! Connecting the owner's calendars, contacts and mailbox. Nothing is saved until it has worked.

use std::sync::Arc;

use anyhow::Result;
use crab_store::config::{Config, Home, Location, Source, edit};
use crab_store::secret::SecretSource;
use crab_store::text;
use inquire::{Confirm, Select, Text, validator::ValueRequiredValidator};

use super::prompts::secret_prompt;
use crate::api::Client;
use crate::cli::asking::open;
use crate::cli::day::schedule_brief;
use crate::cli::screen::tell;
use crate::schedule::{self, Does};
use crate::setup::doctor::accounts;
use crate::setup::{secrets, settings};

/// The keys of a section, and what is to be set in it.
struct Answers {
    section: Vec<String>,
    values: Vec<(&'static str, String)>,
    password: Option<String>,
}

fn required(question: &str, help: &str) -> Result<String> {
    Ok(Text::new(question)
        .with_help_message(help)
        .with_validator(ValueRequiredValidator::default())
        .prompt()?
        .trim()
        .into())
}

fn password() -> Result<Option<String>> {
    let question = secret_prompt("Its password?").with_help_message("most providers want an app password");
    Ok(Some(question.without_confirmation().prompt()?.trim().into()))
}

fn ask_source(home: &Home, section: Vec<String>, help: &str, extension: &str) -> Result<Answers> {
    let typed = required("Where is it?", help)?;
    let source = Source { url: typed.clone(), ..Source::default() };
    let mut answers = Answers { section, values: vec![("url", typed.clone())], password: None };
    match source.location(home.path(), "")? {
        Location::File(_) if typed.starts_with('~') || typed.contains("://") => {}
        Location::File(_) => answers.values[0].1 = std::path::absolute(&typed)?.to_string_lossy().into(),
        Location::Server(url) => {
            let is_file = url.path().ends_with(extension) || typed.starts_with("webcal");
            let user = match source.login_name() {
                _ if is_file => String::new(),
                Some(address) => address,
                None => Text::new("Your user name there?").with_help_message("none, if it needs no login").prompt()?,
            };
            if !user.trim().is_empty() {
                answers.values.push(("user", user.trim().into()));
                answers.password = password()?;
            }
        }
    }
    if extension == ".ics" && answers.password.is_none() {
        let question = Confirm::new("Is it your own calendar, in which nobody else writes?");
        answers.values.push(("own", question.with_default(false).prompt()?.to_string()));
    }
    Ok(answers)
}

fn ask_calendar(home: &Home, config: &Config) -> Result<Answers> {
    let mut names = ["home".to_owned()].into_iter().chain((2..).map(|number| format!("calendar{number}")));
    let free = names.find(|name| !config.calendars.contains_key(name)).unwrap_or_default();
    let name = text::one_line(&Text::new("A name for it?").with_default(&free).prompt()?);
    let help = "your iCloud or Fastmail address, a CalDAV server, or an .ics address or file";
    ask_source(home, vec!["calendars".into(), name], help, ".ics")
}

fn ask_mailbox() -> Result<Answers> {
    let address = required("Your mail address?", "your own, and not crab's")?;
    let mut values = vec![("address", address.clone())];
    if !crab_channels::mailbox::has_preset(&address) {
        let with_scheme = |scheme: &str, typed: &str| {
            if typed.contains("://") { typed.into() } else { format!("{scheme}://{typed}") }
        };
        values.push(("imap", with_scheme("imaps", &required("Its IMAP server?", "such as imap.example.org")?)));
        let smtp = Text::new("Its SMTP server?").with_help_message("none, if crab is only to save drafts").prompt()?;
        values.extend(Some(smtp.trim()).filter(|it| !it.is_empty()).map(|it| ("smtp", with_scheme("smtps", it))));
    }
    Ok(Answers { section: vec!["mailbox".into()], values, password: password()? })
}

async fn try_and_keep(home: &Home, Answers { section, mut values, password }: Answers) -> Result<String> {
    let (path, before) = (home.config_path(), secrets::files(home, ""));
    let secret =
        password.map(|it| secrets::store(home, &format!("{}.password", section[0]), it.as_bytes())).transpose()?;
    values.extend(secret.iter().map(|source| ("password", source.to_string())));
    let keys = |key| section.iter().map(String::as_str).chain([key]).collect::<Vec<_>>();
    let connect = async {
        let yaml = text::read(&path)?;
        let yaml = values.iter().try_fold(yaml, |yaml, (key, value)| edit::with_value(&yaml, &keys(*key), value))?;
        let config = Config::parse(&yaml, crab_channels::sections)?;
        let client = Client::new(settings::open(home.clone(), config)?, Arc::new(|_, _| ()))?;
        let found = match &section[..] {
            [_, name] => accounts::calendar(&client.memory.diary, name).await?,
            [only] if only == "contacts" => accounts::contacts(&client.memory.diary).await?,
            _ => accounts::mailbox(&client.store).await?,
        };
        values.iter().try_for_each(|(key, value)| edit::set(&path, &keys(*key), value)).map(|()| found)
    };
    let outcome = connect.await;
    if let (Err(_), Some(SecretSource::File(file))) = (&outcome, &secret)
        && !before.contains(file)
    {
        std::fs::remove_file(home.path().join(file))?;
    }
    outcome
}

pub async fn run(home: &Home) -> Result<()> {
    let mut has_connected = false;
    loop {
        let config = settings::load(home)?;
        let options =
            vec![if has_connected { "That is all" } else { "Not now" }, "A calendar", "Your contacts", "Your mailbox"];
        let question = Select::new("Connect a calendar, your contacts or your mailbox?", options);
        let help = "what crab reads there for you goes to your chat model";
        let answers = match question.with_help_message(help).raw_prompt()?.index {
            0 => break,
            1 => ask_calendar(home, &config),
            2 => ask_source(
                home,
                vec!["contacts".into()],
                "your iCloud or Fastmail address, a CardDAV server, or a .vcf file",
                ".vcf",
            ),
            _ => ask_mailbox(),
        };
        let outcome = match answers {
            Err(error) if error.is::<inquire::InquireError>() => return Err(error),
            Err(error) => Err(error),
            Ok(answers) => try_and_keep(home, answers).await,
        };
        has_connected |= outcome.is_ok();
        tell(
            &outcome
                .map_or_else(|error| format!("That did not work: {error:#}"), |found| format!("Connected: {found}.")),
        );
    }
    let client = open(home)?;
    let reminders = schedule::read_all(&client.store.workspace, &client.store.clock.zone()).0;
    if has_connected
        && reminders.iter().all(|it| it.does != Does::Brief)
        && Confirm::new("Send you a brief of your day each morning?").with_default(true).prompt()?
    {
        let at = Text::new("At what time?").with_default("08:00").prompt()?;
        tell(&schedule_brief(&client, &at, "day", None).await?);
    }
    Ok(())
}
