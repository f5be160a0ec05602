//! What learning some sessions is likely to cost, worked out without calling a model.

use anyhow::Result;
use crab_model::Router;
use crab_store::config::{Config, Job};
use crab_store::session::{Log, Step};
use crab_store::text::{count, tokens};

use super::{logged, transcript};

/// Each step's job, with the tokens that a call's instructions and its answer usually take.
const STEPS: [(Step, Job, usize, usize); 3] = [
    (Step::Journal, Job::Journal, 350, 150),
    (Step::Distill, Job::Distill, 1800, 300),
    (Step::Reflect, Job::Reflect, 450, 60),
];

#[derive(Default)]
pub struct Estimate {
    sessions: usize,
    calls: usize,
    tokens: usize,
    dollars: f64,
    /// Paid for, at a price that the configuration does not give.
    unpriced_tokens: usize,
}

impl Estimate {
    /// Adds what is left to do in a session.
    pub fn add(&mut self, config: &Config, router: &Router, log: &Log) -> Result<()> {
        self.sessions += 1;
        for (step, job, instructions, answer) in STEPS {
            let models = router.profiles(job, None)?;
            if !logged::asks_model(config, log, step) || log.is_applied(step) {
                continue;
            }
            let lines = transcript::lines(log, step);
            let mut left = lines.get(logged::progress(log, step)..).unwrap_or_default();
            while !left.is_empty() {
                let (piece, rest) = left.split_at(transcript::fitting(left, &models[0], step));
                let input = instructions + piece.iter().map(|line| tokens(&line.text)).sum::<usize>();
                match router.price(job)? {
                    Some(price) => self.dollars += (input as f64 * price.input + answer as f64 * price.output) / 1e6,
                    None => self.unpriced_tokens += input + answer,
                }
                (self.calls, self.tokens, left) = (self.calls + 1, self.tokens + input + answer, rest);
            }
        }
        Ok(())
    }
}

impl std::fmt::Display for Estimate {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { sessions, calls, tokens, dollars, unpriced_tokens } = *self;
        if sessions == 0 {
            return write!(out, "Nothing to learn.");
        }
        let [sessions, calls] = [count(sessions, "session"), count(calls, "model call")];
        write!(out, "Learning {sessions} takes about {calls} and {} tokens", tokens.next_multiple_of(100))?;
        if dollars > 0.0 {
            write!(out, ", or ${:.2}", dollars.max(0.01))?;
        }
        if unpriced_tokens > 0 {
            write!(out, "; {} of those tokens go to a model with no `price`", unpriced_tokens.next_multiple_of(100))?;
        }
        write!(out, ".")
    }
}
