//! The files that are built into the binary.

/// Pairs each file's name with its content in the source tree.
macro_rules! embedded {
    ($folder:literal: $($name:literal),+ $(,)?) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $folder, "/", $name)))),+]
    };
}

pub const TEMPLATE: &[(&str, &str)] = embedded!("workspace-template": "SOUL.md", "USER.md", "HEARTBEAT.md", "Home.md", "Tasks.base", "Facts.base", "People.base", "Profile.base", "Review.base", "state/format.jsonl");

pub const PROMPTS: &[(&str, &str)] = embedded!("prompts":
    "alone.md", "arguments.md", "asks.md", "brief.md", "choose.md", "claim.md", "compact.md", "compare.md", "confirm.md", "details.md", "distill.md", "event.md", "finished.md", "heartbeat.md",
    "journal.md", "language.md", "model-again.md", "model-schema.md", "model-tools.md", "model-trial.md", "model-turns.md", "propose.md", "reflect.md", "outcome.md", "pick.md", "rest.md",
    "shown.md", "sift.md", "silence.md", "sort.md", "source.md", "statements.md", "steer.md", "system.md", "tidy.md", "turn.md", "when.md",
    "picture.md", "plan.md", "plan-answer.md", "plan-check.md", "plan-retry.md", "plan-review.md", "plan-step.md",
);
