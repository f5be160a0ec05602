//! Acts whose result nobody knows. A plan's step ends at one, since nobody is there to see a model repeat it.

use crab_store::session::{Act, Log};
use crab_store::text;

use crate::tool::CATALOG;

/// Ends the id of word that a command in the background was cut short.
pub const LOST: &str = "lost";

/// The call that was cut short, in words.
pub fn unknown_act(log: &Log) -> Option<String> {
    log.messages().find_map(|(_, message)| {
        let is_cut_short = |act: &Act<'_>| act.result.is_none() && !CATALOG.only_reads(act.call.tool());
        let call = Act::all_in(log, &message.id).into_iter().find(is_cut_short).map(|act| act.call);
        let named = call.map(|call| text::clip(&format!("{} {}", call.tool(), call.tool_arguments()), 60));
        named.or(message
            .id
            .strip_suffix(LOST)
            .and_then(|id| id.strip_suffix('-'))
            .map(|name| format!("process {name}")))
    })
}
