//! `crab doctor`.

use anyhow::{Result, ensure};
use crab_store::config::{Home, UsageError};
use crab_store::text::count;

use crate::cli::asking::open;
use crate::cli::screen::{self, Format, Reported};
use crate::setup::doctor::{self, Finding, Level};

/// Of one check. A vault may have hundreds of links to notes that are yet to be written.
const SHOWN: usize = 10;

pub async fn run(format: Format, home: Result<Home>) -> Result<()> {
    let findings = match home {
        Ok(home) => waiting("checking", doctor::examine(&home, open(&home))).await,
        Err(error) => vec![Finding::unusable_home(&error)],
    };
    let with = |level| findings.iter().filter(move |finding| finding.level == level);
    let (errors, warnings) = (with(Level::Error).count(), with(Level::Warning).count());
    format.print(&findings, || {
        format!("{}\n\n{}, {}.", render(&findings), count(errors, "error"), count(warnings, "warning"))
    })?;
    ensure!(with(Level::Error).all(|it| it.check != "configuration"), UsageError("config.yaml is not valid".into()));
    ensure!(errors == 0, Reported);
    Ok(())
}

/// Shows a spinner on a terminal while `work` is done.
pub async fn waiting<T>(doing: &'static str, work: impl Future<Output = T>) -> T {
    let spinner = indicatif::ProgressBar::new_spinner().with_message(doing);
    spinner.enable_steady_tick(std::time::Duration::from_millis(100));
    let done = work.await;
    spinner.finish_and_clear();
    done
}

/// Tells what came of trying the models, and returns whether none failed.
pub fn tell_models(findings: &[Finding]) -> bool {
    screen::tell(&render(findings));
    findings.iter().all(|finding| finding.level != Level::Error)
}

fn render(findings: &[Finding]) -> String {
    let mut lines = Vec::new();
    for group in findings.chunk_by(|one, next| one.check == next.check) {
        for Finding { check, level, message, remedy } in group.iter().take(SHOWN) {
            lines.push(format!("{:<8} {check}: {message}", format!("{level:?}").to_lowercase()));
            lines.extend(remedy.iter().map(|remedy| format!("{:<8} {remedy}", "")));
        }
        if group.len() > SHOWN {
            lines.push(format!("{:<8} and {} more, which --json lists", "", group.len() - SHOWN));
        }
    }
    lines.join("\n")
}
