//! Small drawings, each a path on a grid of 24.

use maud::{Markup, html};

pub const CHAT: &str = "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-7l-5 4v-4a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3z";
pub const MEMORY: &str = "M6 8h12a2 2 0 0 1 2 2v9a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2v-9a2 2 0 0 1 2-2zM7 4h10M8 13h8M8 17h5";
pub const TODAY: &str = "M8 17a4 4 0 1 1 8 0M3 17h18M7 21h10M12 5v3M4.5 9l2 2M19.5 9l-2 2";
pub const JOURNAL: &str = "M7 3h12v18H7a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2zM5 19a2 2 0 0 1 2-2h12M10 8h5";
pub const STATUS: &str = "M3 13h4l2.5-7 4.5 13 2.5-6H21";
pub const ATTACH: &str = "M16 8v8a4.5 4.5 0 0 1-9 0V7a3 3 0 0 1 6 0v9a1.5 1.5 0 0 1-3 0V8";
pub const MICROPHONE: &str = "M12 3a3 3 0 0 1 3 3v5a3 3 0 0 1-6 0V6a3 3 0 0 1 3-3zM6 11a6 6 0 0 0 12 0M12 17v4";
pub const SEND: &str = "M12 19V5M6 11l6-6 6 6";
pub const STOP: &str = "M8 8h8v8H8z";
pub const TICK: &str = "M6 12.5l4 4 8-9";
pub const CROSS: &str = "M7 7l10 10M17 7 7 17";
pub const PEN: &str = "M5 19l1-4L16 5l3 3L9 18zM14 7l3 3";
pub const REPEAT: &str = "M5 12a7 7 0 0 1 13-3.5M18 4v4.5h-4.5M19 12a7 7 0 0 1-13 3.5M6 20v-4.5h4.5";
pub const BACK: &str = "M14 6l-6 6 6 6";
pub const FORWARD: &str = "M10 6l6 6-6 6";

pub fn icon(path: &str) -> Markup {
    html! { svg.icon viewBox="0 0 24 24" aria-hidden="true" { path d=(path) {} } }
}
