//! The checklist in a plan's note: reading it as it was typed, and writing it.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use crab_store::clock::Clock;
use crab_store::config::suggest;
use crab_store::memory::{split_front_matter, title};
use crab_store::text;
use jiff::Timestamp;
use jiff::civil::DateTime;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schedule;

pub const TIME_FORM: &str = "%Y-%m-%d %H:%M";
const MOST_STEPS: usize = 100;
const DETAILS: [&str; 7] = ["after", "unless", "at", "check", "file", "test", "answer"];
/// What a step comes `after` if it waits for no other.
const START: &str = "start";

static BOX: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:[-*+]|\d+[.)])\s+\[(.?)\](?:\s+(.*))?$"));
static NAMED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([\w-]{1,40})\s*(?:\((\w+)\))?:\s+(.*)$"));
static DETAIL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:[-*+]\s+)?(\w+)\s*::?\s*(.*)$"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Does {
    #[default]
    Work,
    Ask,
    Tell,
    Run,
}

impl Does {
    const NAMES: [(Self, &str); 4] =
        [(Self::Work, "work"), (Self::Ask, "ask"), (Self::Tell, "tell"), (Self::Run, "run")];

    fn named(word: &str) -> Option<Self> {
        Self::NAMES.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(word)).map(|(does, _)| does)
    }

    /// Whether it counts against the plan's limits.
    pub fn is_effort(self) -> bool {
        matches!(self, Self::Work | Self::Run)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    /// Its text, if it has no name.
    pub name: String,
    pub does: Does,
    pub text: String,
    /// Its box is ticked, or crossed out.
    pub is_done: bool,
    /// Places among the plan's steps.
    pub after: Vec<usize>,
    /// It is left out once one of these is done.
    pub unless: Vec<usize>,
    pub at: Option<Timestamp>,
    /// What its result must show, in words.
    pub check: Option<String>,
    /// Files that must then exist, and not be empty.
    pub files: Vec<String>,
    /// Commands that must then succeed.
    pub tests: Vec<String>,
    /// What the owner wrote under its question.
    pub answer: Option<String>,
    /// Of its box, counted from 0.
    pub line: usize,
    /// That of a time such as "Friday", which would move on each week.
    pub loose_time: Option<usize>,
}

fn fingerprint(text: &str) -> String {
    format!("{:08x}", crab_recall::digest(text) as u32)
}

/// A command without the marks that make it code.
fn bare(text: &str) -> &str {
    let fence = "`".repeat(text.len() - text.trim_start_matches('`').len());
    text.strip_prefix(&fence).and_then(|rest| rest.strip_suffix(&fence)).unwrap_or(text).trim()
}

fn as_code(text: &str) -> String {
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or_default();
    let (fence, gap) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{gap}{}{gap}{fence}", text.trim().replace(['\r', '\n'], "; "))
}

impl Step {
    /// What the log knows it by.
    pub fn key(&self) -> String {
        fingerprint(&text::normalize(&self.name))
    }

    /// Differs once it is to do something else, or is checked otherwise.
    pub fn version(&self) -> String {
        fingerprint(&serde_json::json!([self.does, self.text, self.check, self.files, self.tests]).to_string())
    }

    pub fn label(&self) -> String {
        format!("“{}”", text::label(&self.name, 15))
    }

    /// Its lines in a note with `all` these steps.
    pub fn render(&self, all: &[Self], clock: &Clock) -> String {
        let words = |text: &str| title::without_links(&text::one_line(text));
        let names = |places: &[usize]| places.iter().map(|at| &*all[*at].name).collect::<Vec<_>>().join(", ");
        let kind = Does::NAMES[self.does as usize].1;
        let is_plain = self.does == Does::Work && Does::named(&self.name).is_none();
        let kind = if is_plain { String::new() } else { format!(" ({kind})") };
        let text = if self.does == Does::Run { as_code(&self.text) } else { words(&self.text) };
        let is_first = all.first().is_some_and(|first| first.name == self.name);
        let after = if self.after.is_empty() { START.into() } else { names(&self.after) };
        let details = [
            ("after", Some(after).filter(|_| !is_first || !self.after.is_empty())),
            ("at", self.at.map(|time| clock.local(time).strftime(TIME_FORM).to_string())),
            ("unless", (!self.unless.is_empty()).then(|| names(&self.unless))),
            ("check", self.check.as_deref().map(words)),
        ];
        let details = (details.into_iter().filter_map(|(key, value)| Some((key, value?))))
            .chain(self.files.iter().map(|path| ("file", as_code(path))))
            .chain(self.tests.iter().map(|command| ("test", as_code(command))));
        let details: String = details.map(|(key, value)| format!("    - {key}: {value}\n")).collect();
        let has_name = !self.name.contains(' ') && self.name != self.text;
        let head =
            if has_name { format!("{}{kind}: ", self.name) } else { kind.replace([' ', '('], "").replace(')', ": ") };
        format!("- [ ] {head}{text}\n{details}")
    }

    fn of(mark: &str, words: &str, line: usize) -> Result<Self> {
        let (name, kind, text) = match NAMED.captures(words) {
            Some(parts) => {
                (parts.get(1).map(|it| it.as_str()), parts.get(2).map(|it| it.as_str()), parts[3].to_owned())
            }
            None => (None, None, words.into()),
        };
        let (name, does) = match (name.and_then(Does::named), kind) {
            (_, Some(kind)) => {
                (name, Does::named(kind).with_context(|| format!("`({kind})` is not ask, tell or run"))?)
            }
            (Some(does), None) => (None, does),
            (None, None) => (name, Does::Work),
        };
        let text = if does == Does::Run { bare(&text).into() } else { text };
        let (name, is_done) = (name.map_or(text.clone(), String::from), ["x", "X", "-"].contains(&mark));
        Ok(Self { name, does, text, is_done, line, ..Self::default() })
    }

    fn set_time(&mut self, words: &str, line: usize, clock: &Clock) -> Result<()> {
        let rule = match DateTime::strptime(TIME_FORM, words) {
            Ok(local) => schedule::Rule::new(Some(local), None, &clock.zone()),
            Err(_) => {
                self.loose_time = Some(line);
                schedule::read_time(words, clock.now(), &clock.zone())?
            }
        };
        self.at =
            Some(rule.start().filter(|_| rule.repeat.is_none()).context("a step runs once, so `at` is one time")?);
        Ok(())
    }
}

/// One letter in four makes another word, as "text" and "rest" are.
fn is_slip(typed: &str, known: &str) -> bool {
    strsim::damerau_levenshtein(known, typed) == 1 && (known.len() > 4 || strsim::hamming(known, typed) != Ok(1))
}

/// A step with the names that it gives for others.
struct Typed {
    step: Step,
    after: Vec<String>,
    unless: Vec<String>,
}

impl Typed {
    /// Takes a line that stands under its box.
    fn add(&mut self, line: &str, number: usize, clock: &Clock) -> Result<()> {
        let parts = DETAIL.captures(line);
        let (key, value) = parts.map(|it| (it[1].to_lowercase(), it[2].trim().to_owned())).unwrap_or_default();
        let step = &mut self.step;
        match key.as_str() {
            _ if value.is_empty() && DETAILS.contains(&&*key) => {}
            "after" => self.after.push(value),
            "unless" => self.unless.push(value),
            "at" => step.set_time(&value, number, clock)?,
            "check" => step.check = Some(step.check.take().map_or(value.clone(), |first| format!("{first}; {value}"))),
            "file" => step.files.push(bare(&value).into()),
            "test" => step.tests.push(bare(&value).into()),
            "answer" => step.answer = Some(value),
            _ if key.len() > 3 && DETAILS.iter().any(|known| is_slip(&key, known)) => {
                bail!("`{key}` is not a step's detail{}", suggest(&key, DETAILS))
            }
            _ if line.starts_with(char::is_whitespace) && step.does != Does::Run => {
                step.text += &format!("\n{}", line.trim())
            }
            _ => {}
        }
        Ok(())
    }
}

/// The goal and the steps of a whole note.
pub(super) fn read(content: &str, clock: &Clock) -> Result<(String, Vec<Step>)> {
    let content = text::with_lf(content);
    let (front, body) = split_front_matter(&content);
    let body = text::replace_comments(body, |comment| "\n".repeat(comment.matches('\n').count()));
    let (mut goal, mut all, mut is_code) = (Vec::new(), Vec::<Typed>::new(), false);
    for (line, number) in body.lines().map(str::trim_end).zip(front.lines().count()..) {
        is_code ^= line.starts_with("```");
        let read = match (BOX.captures(line).filter(|_| !is_code), all.last_mut()) {
            (Some(parts), _) => parts.get(2).map_or(Ok(()), |words| {
                let step = Step::of(&parts[1], words.as_str(), number)?;
                all.push(Typed { step, after: Vec::new(), unless: Vec::new() });
                Ok(())
            }),
            (None, None) => {
                goal.push(line);
                Ok(())
            }
            (None, Some(last)) if !is_code => last.add(line, number, clock),
            (None, Some(_)) => Ok(()),
        };
        read.map_err(|error| anyhow::anyhow!("line {}: {error:#}", number + 1))?;
        ensure!(all.len() <= MOST_STEPS, "it has more than {MOST_STEPS} steps");
    }
    ensure!(!all.is_empty(), "it has no steps; write each as `- [ ] what to do`");
    let steps = link(&all)?;
    check_order(&steps)?;
    Ok((goal.join("\n").trim().into(), steps))
}

fn link(all: &[Typed]) -> Result<Vec<Step>> {
    let names: Vec<String> = all.iter().map(|it| text::normalize(&it.step.name)).collect();
    let place = |name: &str| names.iter().position(|own| *own == text::normalize(bare(name.trim())));
    let each = all.iter().enumerate().map(|(at, Typed { step, after, unless })| {
        ensure!(place(&step.name).is_none_or(|first| first == at), "two steps are called {}", step.label());
        let places = |lines: &[String]| {
            let named = lines
                .iter()
                .flat_map(|line| if place(line).is_some() { vec![&**line] } else { line.split(',').collect() });
            let named = named.map(str::trim).filter(|name| !name.is_empty());
            let others = named.filter(|name| place(name).is_some() || !name.eq_ignore_ascii_case(START));
            let unknown = |name: &str| {
                let near = suggest(name, names.iter().map(String::as_str));
                format!("step {} names the unknown step “{name}”{near}", step.label())
            };
            others.map(|name| place(name).with_context(|| unknown(name))).collect::<Result<Vec<usize>>>()
        };
        let unless = places(unless)?;
        let previous = || (0..at).rfind(|before| !unless.contains(before)).into_iter().collect();
        let after = if after.is_empty() { previous() } else { places(after)? };
        // It nudges the owner about a question, whose answer it must not wait for or take.
        let is_nudge =
            step.does == Does::Ask && step.at.is_some() && unless.iter().any(|at| all[*at].step.does == Does::Ask);
        Ok(Step { after, unless, does: if is_nudge { Does::Tell } else { step.does }, ..step.clone() })
    });
    each.collect()
}

/// Takes away the steps that could run. Any that are left wait for a cycle.
fn check_order(steps: &[Step]) -> Result<()> {
    let mut left: Vec<usize> = (0..steps.len()).collect();
    let awaited = |at: usize, left: &[usize]| steps[at].after.iter().copied().find(|other| left.contains(other));
    while let Some(free) = left.iter().position(|at| awaited(*at, &left).is_none()) {
        left.remove(free);
    }
    let walk: Vec<usize> =
        std::iter::successors(left.first().copied(), |at| awaited(*at, &left)).take(left.len() + 1).collect();
    let Some(end) = (0..walk.len()).find(|at| walk[..*at].contains(&walk[*at])) else { return Ok(()) };
    let cycle = walk[..=end].iter().skip_while(|at| **at != walk[end]).map(|at| steps[*at].label());
    bail!("its steps wait for each other in a cycle: {}", cycle.collect::<Vec<_>>().join(" after "))
}

/// A note's text with one line changed. Its end stays as it is.
pub(super) fn with_line(content: &str, number: usize, change: impl Fn(&str) -> String) -> Result<String> {
    text::edit_lines(content, |content| {
        let lines = content.split_inclusive('\n').enumerate().map(|(at, line)| {
            let (words, end) = line.split_at(line.trim_end().len());
            if at == number { change(words) + end } else { line.into() }
        });
        Ok(lines.collect())
    })
}
