//! Playwright's MCP server as a browser that obeys the gate.

mod browsing;
pub mod menu;
mod proxy;
mod surroundings;

pub use browsing::Browsing;
pub use surroundings::Surroundings;
