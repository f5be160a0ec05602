//! Whether a model is paid for, and at what price.

use crab_store::config::{Dialect, Home, Price, Service};
use crab_store::net::is_nearby;

use super::wire::PriceList;

const TABLE: &str = include_str!("prices.txt");
const FREE: Price = Price { input: 0.0, output: 0.0, cached: None };

/// The default is the built-in model's.
#[derive(Default)]
pub struct Billing {
    /// As far as can be told before it has answered.
    pub is_paid: bool,
    /// A server that seemed free may turn out to be a proxy, and report a cost.
    pub may_report_cost: bool,
    /// Each price with the prompt size above which it holds, smallest first.
    rates: Vec<(u64, Price)>,
    list: Option<PriceList>,
}

impl Billing {
    /// `set` is the owner's `price`. A model that `is_relayed` runs elsewhere, though its server is nearby.
    pub fn new(model: &str, set: Option<Price>, service: &Service, is_relayed: bool, home: &Home) -> Self {
        let vendor = service.vendor;
        let may_report_cost = vendor.reports_cost;
        if let Some(price) = set {
            let price = Price { cached: price.cached.or(Some(price.input * vendor.cached_share)), ..price };
            let is_paid = price.input + price.output > 0.0;
            return Self { is_paid, may_report_cost, rates: vec![(0, price)], list: None };
        }
        let (is_hosted, is_named) = (!vendor.key_variables.is_empty(), !vendor.name.is_empty());
        let rates = || rates(vendor.name, model);
        let is_paid = match () {
            () if is_relayed || !is_nearby(&service.url) => true,
            // Such a server runs its own weights, with or without a key.
            () if is_named && !is_hosted => false,
            () => service.key.is_some() || is_hosted && !rates().is_empty(),
        };
        let list = (is_paid && (!is_named || vendor.dialect == Dialect::OpenRouter))
            .then(|| PriceList::new(service, model, home));
        Self { is_paid, may_report_cost, rates: if is_paid { rates() } else { Vec::new() }, list }
    }

    /// Nothing, if the model is paid for at an unknown price.
    pub fn price(&self, prompt_tokens: u64) -> Option<Price> {
        let known = self.rates.iter().rfind(|(above, _)| *above < prompt_tokens.max(1)).map(|(_, price)| *price);
        self.list.as_ref().and_then(PriceList::price).or(known).or((!self.is_paid).then_some(FREE))
    }

    /// Looks the price up, if the provider is one that may publish it.
    pub async fn refresh(&self) {
        if let Some(list) = &self.list {
            list.refresh().await;
        }
    }
}

pub fn is_known(vendor: &str, model: &str) -> bool {
    !rates(vendor, model).is_empty()
}

fn rates(vendor: &str, model: &str) -> Vec<(u64, Price)> {
    // Resellers put the maker before the name.
    let names = [format!("{vendor}/{model}"), model.rsplit('/').next().unwrap_or(model).into()].map(|it| plain(&it));
    rows().filter(|(name, ..)| names.contains(&plain(name))).map(|(_, above, price)| (above, price)).collect()
}

fn rows() -> impl Iterator<Item = (&'static str, u64, Price)> {
    TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let mut columns = line.split_whitespace();
        let name = columns.next()?;
        let mut number = || columns.next()?.parse::<f64>().ok();
        let price = Price { input: number()?, output: number()?, cached: Some(number()?) };
        Some((name, number().unwrap_or_default() as u64, price))
    })
}

/// One spelling for `claude-haiku-4.5` and `claude-haiku-4-5-20251001`.
fn plain(name: &str) -> String {
    let name = name.to_lowercase().replace('.', "-");
    let is_dated = |at: &usize| name.split_at(at + 1).1.parse::<jiff::civil::Date>().is_ok();
    let date = name.match_indices("-20").map(|(at, _)| at).find(is_dated);
    name.split_at(date.unwrap_or(name.len())).0.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_read() {
        assert_eq!(rows().count(), TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).count());
        assert!(rows().all(|(_, _, price)| price.cached <= Some(price.input) && price.input <= price.output));
    }
}
