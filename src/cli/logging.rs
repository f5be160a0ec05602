//! Log lines on standard error, with no time: whatever keeps them adds that.

use std::sync::atomic::{AtomicBool, Ordering};

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, format::Writer};
use tracing_subscriber::{filter::Targets, prelude::*, registry::LookupSpan};

static IS_SILENT: AtomicBool = AtomicBool::new(false);

/// For a command that draws the whole screen.
pub fn silence() {
    IS_SILENT.store(true, Ordering::Relaxed);
}

/// Only crab's own events are logged: other crates' may hold keys and message text.
pub fn start(level: Level) {
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).event_format(Line { is_journal: is_journal() });
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("crab", level)).init();
}

/// A terminal may inherit the variable, so it has to name standard error itself.
fn is_journal() -> bool {
    let stream = rustix::fs::fstat(std::io::stderr()).map(|file| format!("{}:{}", file.st_dev, file.st_ino));
    stream.is_ok_and(|stream| std::env::var("JOURNAL_STREAM") == Ok(stream))
}

struct Line {
    is_journal: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Line {
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> std::fmt::Result {
        if IS_SILENT.load(Ordering::Relaxed) {
            return Ok(());
        }
        // journald reads these as priorities.
        match *event.metadata().level() {
            Level::ERROR if self.is_journal => write!(out, "<3>"),
            Level::WARN if self.is_journal => write!(out, "<4>"),
            _ if self.is_journal => write!(out, "<6>"),
            level => write!(out, "{level:>5} "),
        }?;
        context.format_fields(out.by_ref(), event)?;
        writeln!(out)
    }
}
