//! Models behind HTTP. Each format has a file, and a row in [`format`].

mod anthropic;
mod draft;
pub mod errors;
mod gemini;
mod history;
mod http;
mod json;
mod listing;
mod ollama;
mod openai;
mod price_list;
mod refusals;
mod remote;
mod responses;
mod silent_overflow;
mod tasks;

use crab_store::config::{ProviderKind, Service};

pub use listing::{Listed, list};
pub use price_list::PriceList;
use remote::Format;
pub use remote::Remote;

pub fn format(service: &Service, model: &str) -> &'static Format {
    match service.vendor.kind {
        ProviderKind::OpenAi if responses::is_needed(service, model) => &responses::FORMAT,
        ProviderKind::OpenAi => &openai::FORMAT,
        ProviderKind::Responses => &responses::FORMAT,
        ProviderKind::Anthropic => &anthropic::FORMAT,
        ProviderKind::Gemini => &gemini::FORMAT,
        ProviderKind::Ollama => &ollama::FORMAT,
        ProviderKind::Command => unreachable!("no vendor is of this kind"),
    }
}
