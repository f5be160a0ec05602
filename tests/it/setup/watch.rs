//! `crab status --watch`.
#![cfg(target_os = "linux")]

use super::*;
use crate::support::terminal::Terminal;
use crate::support::*;

#[test]
fn the_live_view_follows_a_turn_and_a_gateway_that_comes_and_goes() {
    let model = Model::start(|_| Answer::Hang(""));
    let home = Home::new(&model, "");
    assert_says(&home.run(&["status", "--watch"]).exits(2).err, &["needs a terminal"]);
    home.write("plans/Muddled.md", "---\nstatus: perhaps\n---\n");
    let mut command = home.command(&["status", "--watch"]);
    command.env("COLUMNS", "200").env("LINES", "60");
    let mut terminal = Terminal::start(command);
    // Only the cells that change are drawn, so a word shows whole only where there was none.
    terminal.answer("Muddled", "");
    let gateway = home.gateway();
    let _chat = home.start(&["agent", "-m", "Where do the spare \x1b]0;keys\x07 live, my crustacean"]);
    assert!(!terminal.answer("crustacean", "").contains("\x1b]0;"));
    drop(gateway);
    terminal.answer(":", "q");
    assert!(terminal.child.wait().unwrap().success());
    terminal.answer("\x1b[?1049l", "");
}
