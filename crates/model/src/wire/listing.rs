//! The models that a provider says it has, in any format's list.

use std::time::Duration;

use crab_store::config::{Home, Service};
use serde_json::Value;

use super::http::Endpoint;
use super::json::{items, text};
use crate::{ModelError, Trouble};

const MOST_PAGES: usize = 20;

pub struct Listed {
    pub name: String,
    /// Of its weights, if the server holds them.
    pub bytes: Option<u64>,
    /// Seconds since 1970, or 0.
    pub created: u64,
}

/// Without those that the list itself shows to be unfit for chat, or to run elsewhere.
pub async fn list(service: &Service, home: &Home, patience: Duration) -> Result<Vec<Listed>, ModelError> {
    let endpoint = Endpoint::new(service.clone(), &super::format(service, "").models, "", home);
    let (mut all, mut next) = (Vec::new(), None::<(&str, String)>);
    for _ in 0..MOST_PAGES {
        let page = endpoint.ask_once(|client, mut url| {
            if let Some((key, token)) = &next {
                url.query_pairs_mut().append_pair(key, token);
            }
            client.get(url)
        });
        let late =
            |_| Trouble::Silence.error(format!("its list of models did not come in {} seconds", patience.as_secs()));
        let page = tokio::time::timeout(patience, page).await.map_err(late)??;
        let rows = [&page["data"], &page["models"], &page].into_iter().find(|rows| rows.is_array());
        let rows = rows.ok_or_else(|| ModelError::Rejected("what it sent is no list of models".into()))?;
        all.extend(items(rows).iter().filter(|row| is_fit(row)).filter_map(listed));
        next = match (text(&page["nextPageToken"]), page["has_more"] == true) {
            ("", false) => break,
            ("", true) => Some(("after_id", text(&page["last_id"]).into())),
            (token, _) => Some(("pageToken", token.into())),
        };
    }
    Ok(all)
}

fn listed(row: &Value) -> Option<Listed> {
    let name = row["id"].as_str().or_else(|| Some(row["name"].as_str()?.trim_start_matches("models/")))?;
    let (bytes, created) = (row["size"].as_u64().or(row["meta"]["size"].as_u64()), row["created"].as_u64());
    let is_legal = !name.is_empty() && !name.contains(char::is_control);
    is_legal.then(|| Listed { name: name.into(), bytes, created: created.unwrap_or_default() })
}

fn is_fit(row: &Value) -> bool {
    let offers = |list: &Value, wanted: &str| list.as_array().is_none_or(|list| list.iter().any(|it| it == wanted));
    offers(&row["supportedGenerationMethods"], "generateContent")
        && offers(&row["supported_parameters"], "tools")
        && offers(&row["architecture"]["output_modalities"], "text")
        && !items(&row["capabilities"]).iter().any(|it| it == "embedding")
        && !text(&row["details"]["family"]).contains("bert")
        && !row["remote_host"].is_string()
        && row["active"] != false
}
