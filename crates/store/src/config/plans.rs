//! The part of the configuration that limits plans.

use std::num::NonZeroUsize;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PlansConfig {
    /// How many steps of all plans may be at work at once.
    pub parallel: NonZeroUsize,
    /// US dollars, for a plan that names no budget of its own.
    pub budget: f64,
    /// Whether goals and stale tasks are looked at each week.
    pub review: bool,
}

impl Default for PlansConfig {
    fn default() -> Self {
        Self { parallel: const { NonZeroUsize::new(3).unwrap() }, budget: 1.0, review: true }
    }
}
