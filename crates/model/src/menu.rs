//! Which of a provider's models to propose, and in what order.

use std::cmp::Reverse;
use std::time::Duration;

use crab_store::config::{Home, Service, Vendor};

use super::wire::{self, Listed};
use super::{ModelError, names, prices};

/// About 4B parameters at 4 bits. A smaller model cannot be trusted to distil.
const LEAST_CHEAP_BYTES: u64 = 2_300_000_000;
const BYTES_A_BILLION: f64 = 6e8;

/// Names at the provider, best first.
pub struct Menu {
    /// Every model that may chat.
    pub strong: Vec<String>,
    /// Those that suit the cheap jobs. There may be none.
    pub cheap: Vec<String>,
}

impl Menu {
    /// Made of the provider's own list.
    pub async fn of(service: &Service, home: &Home, patience: Duration) -> Result<Self, ModelError> {
        let (vendor, mut listed) = (service.vendor, wire::list(service, home, patience).await?);
        listed.retain(|model| names::may_chat(&model.name) && !vendor.relays(&model.name));
        listed.sort_by_cached_key(|model| Reverse((bytes(model), model.created)));
        let (mut strong, mut cheap) =
            (kin([vendor.strong, vendor.cheap].concat(), &listed, vendor), kin(vendor.cheap.into(), &listed, vendor));
        // One that cannot stop thinking is slow at every job, so its twin that does not think takes its place.
        let twin =
            |name: &str| listed.iter().find(|it| vendor.always_thinks(name) && it.name == format!("{name}-instruct"));
        let with_twin =
            |model: &Listed| twin(&model.name).into_iter().chain([model]).map(|it| it.name.clone()).collect::<Vec<_>>();
        strong.extend(listed.iter().flat_map(with_twin));
        cheap.extend(listed.iter().rev().filter(|model| bytes(model) >= LEAST_CHEAP_BYTES).flat_map(with_twin));
        Ok(Self { strong: distinct(strong), cheap: distinct(cheap) })
    }

    /// For a provider that does not give its list.
    pub fn usual(vendor: &Vendor) -> Self {
        let owned = |names: &[&str]| distinct(names.iter().map(|name| name.to_string()).collect());
        Self { strong: owned(&[vendor.strong, vendor.cheap].concat()), cheap: owned(vendor.cheap) }
    }
}

/// The best of each example's family, and then the second best: what fails for one model often does for its family.
fn kin(examples: Vec<&str>, listed: &[Listed], vendor: &Vendor) -> Vec<String> {
    let mut ranked = Vec::new();
    for example in examples {
        let mut family =
            Vec::from_iter(listed.iter().map(|it| &it.name).filter(|it| names::family(it) == names::family(example)));
        family.sort_by_cached_key(|name| {
            Reverse((*name == example, prices::is_known(vendor.name, name), names::version(name)))
        });
        ranked.extend(family.into_iter().enumerate());
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, name)| name.clone()).collect()
}

fn bytes(model: &Listed) -> u64 {
    model.bytes.or_else(|| Some((names::billions(&model.name)? * BYTES_A_BILLION) as u64)).unwrap_or_default()
}

fn distinct(mut names: Vec<String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    names
}
