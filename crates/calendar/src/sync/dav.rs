//! The requests of CalDAV (RFC 4791), CardDAV (RFC 6352) and their way to list changes (RFC 6578).

use anyhow::{Result, bail};
use html_escape::encode_text;
use reqwest::StatusCode;
use url::Url;

use super::copy::{Format, Item};
use super::http::{Account, Refused};
use super::xml::{self, Listing};
use crate::lines;

pub struct Dav<'a> {
    pub account: &'a Account,
    pub format: &'a Format,
}

impl Dav<'_> {
    /// Returns the address that answered too. In `inner`, the prefix `f` is the format's.
    async fn list(&self, method: &str, url: &Url, depth: &str, root: &str, inner: &str) -> Result<(Url, Listing)> {
        let spaces =
            format!(r#"xmlns="DAV:" xmlns:f="{}" xmlns:s="http://calendarserver.org/ns/""#, self.format.namespace);
        let body = format!(r#"<?xml version="1.0" encoding="utf-8"?><{root} {spaces}>{inner}</{root}>"#);
        let headers = [("Depth", depth), ("Content-Type", "application/xml; charset=utf-8")];
        let answer = self.account.ask(method, url, &headers, &body).await?;
        if answer.status != StatusCode::MULTI_STATUS {
            bail!(NotGiven(answer.refusal(), answer.status));
        }
        Ok((answer.url, xml::read(&answer.body)?))
    }

    pub async fn properties(&self, url: &Url, depth: &str, wanted: &str) -> Result<(Url, Listing)> {
        self.list("PROPFIND", url, depth, "propfind", &format!("<prop>{wanted}</prop>")).await
    }

    pub async fn changes(&self, url: &Url, token: &str) -> Result<Listing> {
        let inner =
            format!("<sync-token>{}</sync-token><sync-level>1</sync-level><prop><getetag/></prop>", encode_text(token));
        Ok(self.list("REPORT", url, "0", "sync-collection", &inner).await?.1)
    }

    pub async fn items(&self, url: &Url, paths: &[String]) -> Result<Listing> {
        let hrefs: String = paths.iter().map(|path| format!("<href>{}</href>", encode_text(path))).collect();
        let (root, data) = (format!("f:{}-multiget", self.format.collection), self.format.data);
        Ok(self.list("REPORT", url, "1", &root, &format!("<prop><getetag/><f:{data}/></prop>{hrefs}")).await?.1)
    }

    pub async fn item(&self, url: &Url) -> Result<Option<Item>> {
        let answer = self.account.ask("GET", url, &[], "").await?;
        match answer.status {
            StatusCode::OK => Ok(Some(Item { etag: answer.header("etag"), text: lines::decode(&answer.body).into() })),
            StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
            status => bail!(NotGiven(answer.refusal(), status)),
        }
    }

    /// Replaces the item that has `etag`, or makes one where there is none. Without a `text`, deletes it.
    pub async fn write(&self, url: &Url, etag: Option<&str>, text: Option<&str>) -> Result<()> {
        let condition = etag.map_or(("If-None-Match", "*"), |etag| ("If-Match", etag));
        let headers = [condition, ("Content-Type", "text/calendar; charset=utf-8")];
        let (method, body) = text.map_or(("DELETE", String::new()), |text| ("PUT", lines::folded(text)));
        let answer = self.account.ask(method, url, &headers, &body).await?;
        match answer.status {
            status if status.is_success() => Ok(()),
            StatusCode::PRECONDITION_FAILED => bail!(Refused("it has just been changed elsewhere".into())),
            // A proxy may give up on a request that the server then carries out.
            status if status.is_server_error() => bail!("{}", answer.refusal()),
            _ => Err(answer.refusal()),
        }
    }
}

/// The server is there, and did not give what was asked for.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotGiven(anyhow::Error, pub StatusCode);
