//! Bringing a copy up to date. Only what has changed is downloaded.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;
use reqwest::StatusCode;
use url::Url;

use super::copy::{Collection, Format, Item, Replica};
use super::dav::{Dav, NotGiven};
use super::discover::discover;
use super::http::MOST_BYTES;
use super::xml::Resource;
use crate::lines;

/// Items in one request.
const BATCH: usize = 200;
/// A server may give its changes a page at a time.
const MOST_PAGES: usize = 200;

/// A file, or an address that gives one, is a collection of one item.
fn whole(bytes: &[u8], tag: Option<String>, format: &Format) -> Result<Replica> {
    let text = lines::decode(bytes);
    let is_right = text.to_ascii_uppercase().contains(&format!("BEGIN:{}", format.component));
    ensure!(is_right, "what is there is no {} file", format.extension);
    let items = Arc::new([(String::new(), Item { etag: None, text: text.into() })].into());
    Ok(Replica { collections: vec![Collection { tag, items, ..Collection::default() }], ..Replica::default() })
}

fn tag_of(copy: &Replica) -> Option<&str> {
    copy.collections.first().filter(|_| copy.homes.is_empty())?.tag.as_deref()
}

pub fn from_file(path: &Path, old: &Replica, format: &Format) -> Result<Replica> {
    let read = || {
        let file = path.metadata()?;
        ensure!(file.is_file(), "it is no file");
        ensure!(file.len() <= MOST_BYTES as u64, "it is over {} MiB", MOST_BYTES >> 20);
        let tag = format!("{:?}", crab_store::workspace::files::Stamp::from(file));
        if tag_of(old) == Some(&tag) { Ok(old.clone()) } else { whole(&std::fs::read(path)?, Some(tag), format) }
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

async fn from_address(dav: &Dav<'_>, old: &Replica) -> Result<Replica> {
    let unless = |tag: &str| if tag.contains('"') { "If-None-Match" } else { "If-Modified-Since" };
    let headers = Vec::from_iter(tag_of(old).map(|tag| (unless(tag), tag)));
    let answer = dav.account.ask("GET", &dav.account.url, &headers, "").await?;
    match answer.status {
        StatusCode::NOT_MODIFIED => Ok(old.clone()),
        StatusCode::OK => whole(&answer.body, answer.header("etag").or(answer.header("last-modified")), dav.format),
        _ => Err(answer.refusal()),
    }
}

pub async fn from_server(dav: &Dav<'_>, old: &Replica) -> Result<Replica> {
    let is_file = old.homes.is_empty() && !old.collections.is_empty();
    if is_file || dav.account.url.path().to_lowercase().ends_with(dav.format.extension) {
        return from_address(dav, old).await;
    }
    if !old.homes.is_empty() {
        match collections(dav, old.clone()).await {
            // They may have moved.
            Err(error) if error.is::<NotGiven>() => {}
            other => return other,
        }
    } else if dav.account.login.is_none()
        && let Ok(copy) = from_address(dav, old).await
    {
        return Ok(copy);
    }
    match discover(dav).await? {
        Some(found) => collections(dav, Replica { collections: old.collections.clone(), ..found }).await,
        None => {
            let nothing = format!("no {} server is at that address", dav.format.protocol);
            ensure!(old.homes.is_empty(), nothing);
            from_address(dav, old).await.context(nothing)
        }
    }
}

/// Servers do not always escape a path in the same way.
fn plain(path: &str) -> String {
    percent_decode_str(path).decode_utf8_lossy().trim_end_matches('/').into()
}

async fn collections(dav: &Dav<'_>, mut copy: Replica) -> Result<Replica> {
    let mut old = std::mem::take(&mut copy.collections);
    let principal = copy.principal.as_deref().map(Url::parse).transpose()?;
    let wanted = "<resourcetype/><displayname/><owner/><sync-token/><s:getctag/><current-user-privilege-set/>\
                  <f:supported-calendar-component-set/>";
    for home in &copy.homes {
        let home = Url::parse(home)?;
        // One step down from a collection would list all its items.
        let is_collection = old.iter().any(|it| it.url.trim_end_matches('/') == home.as_str().trim_end_matches('/'));
        let (base, listing) = dav.properties(&home, if is_collection { "0" } else { "1" }, wanted).await?;
        for found in listing.resources {
            let holds_events = found.has("supported-calendar-component-set", "VEVENT") != Some(false);
            if found.has("resourcetype", dav.format.collection) != Some(true) || !holds_events {
                continue;
            }
            let url = base.join(&format!("{}/", found.href.trim_end_matches('/')))?;
            let known = old.iter().position(|it| it.url == url.as_str()).map(|at| old.swap_remove(at));
            let mut collection = known.unwrap_or_default();
            let tag = found.text("getctag").or(found.text("sync-token"));
            if tag.is_none() || tag != collection.tag || !collection.unread.is_empty() {
                match update(dav, &url, &mut collection, found.text("sync-token")).await {
                    Err(error) if error.is::<NotGiven>() => collection.unread = vec![url.path().into()],
                    other => other?,
                }
            }
            let may = |privilege: &&str| found.has("current-user-privilege-set", privilege) != Some(false);
            let owner = found.hrefs("owner").first().and_then(|href| base.join(href).ok());
            let last = plain(url.path()).rsplit('/').next().unwrap_or_default().to_owned();
            copy.collections.push(Collection {
                name: found.text("displayname").filter(|name| !name.ends_with(&format!("/{last}"))).unwrap_or(last),
                is_writable: ["all", "write", "write-content"].iter().any(may),
                is_shared: owner.zip(principal.as_ref()).is_some_and(|(it, own)| plain(it.path()) != plain(own.path())),
                url: url.into(),
                tag,
                ..collection
            });
        }
    }
    copy.collections.sort_by(|a, b| a.url.cmp(&b.url));
    Ok(copy)
}

/// Resources with their version, or nothing for those that are gone.
type Versions = BTreeMap<String, Option<Option<String>>>;

fn versions(url: &Url, resources: &[Resource]) -> Versions {
    let each = resources.iter().filter(|it| it.has("resourcetype", "collection") != Some(true)).filter_map(|it| {
        let path = url.join(&it.href).ok()?.path().to_owned();
        (plain(&path) != plain(url.path())).then(|| (path, (it.status != Some(404)).then(|| it.text("getetag"))))
    });
    each.collect()
}

/// Nothing if the server has forgotten the token.
async fn changes(dav: &Dav<'_>, url: &Url, mut token: String) -> Result<Option<(Versions, String)>> {
    let mut changed = Versions::new();
    for _ in 0..MOST_PAGES {
        let listing = match dav.changes(url, &token).await {
            Err(error) if error.is::<NotGiven>() => break,
            other => other?,
        };
        changed.extend(versions(url, &listing.resources));
        let Some(next) = listing.token else { break };
        token = next;
        if listing.resources.iter().all(|it| it.status != Some(507)) {
            return Ok(Some((changed, token)));
        }
    }
    Ok(None)
}

/// `present` is the token that the server gave before this began, so nothing that changes meanwhile is missed.
async fn update(dav: &Dav<'_>, url: &Url, collection: &mut Collection, present: Option<String>) -> Result<()> {
    let since = match collection.token.take() {
        Some(token) => changes(dav, url, token).await?,
        None => None,
    };
    collection.unread.clear();
    let items = Arc::make_mut(&mut collection.items);
    let (listed, token) = match since {
        Some((changed, token)) => (changed, Some(token)),
        None => {
            let all = versions(url, &dav.properties(url, "1", "<getetag/><resourcetype/>").await?.1.resources);
            items.retain(|path, _| all.contains_key(path));
            (all, present)
        }
    };
    let is_held =
        |path: &String, etag: &Option<String>| etag.is_some() && items.get(path).is_some_and(|it| it.etag == *etag);
    let gone: HashSet<String> =
        listed.iter().filter(|(_, version)| version.is_none()).map(|(path, _)| plain(path)).collect();
    let wanted = listed.into_iter().filter(|(path, version)| version.as_ref().is_some_and(|etag| !is_held(path, etag)));
    let wanted: Vec<String> = wanted.map(|(path, _)| path).collect();
    items.retain(|path, _| gone.is_empty() || !gone.contains(&plain(path)));
    for paths in wanted.chunks(BATCH) {
        let given = match dav.items(url, paths).await {
            // One item that the server cannot read may fail them all.
            Err(error) if error.is::<NotGiven>() => Vec::new(),
            other => other?.resources,
        };
        let given = given.iter().filter_map(|it| {
            let item = Item { etag: it.text("getetag"), text: it.text(dav.format.data)?.into() };
            Some((plain(url.join(&it.href).ok()?.path()), item))
        });
        let mut given: BTreeMap<String, Item> = given.collect();
        for path in paths {
            let item = match given.remove(&plain(path)) {
                Some(item) => Some(item),
                None => match dav.item(&url.join(path)?).await {
                    Err(error) if error.is::<NotGiven>() => {
                        collection.unread.push(path.clone());
                        continue;
                    }
                    other => other?,
                },
            };
            match item {
                Some(item) => items.insert(path.clone(), item),
                None => items.remove(path),
            };
        }
    }
    // Without a token, the next listing is whole, and so has those again.
    collection.token = token.filter(|_| collection.unread.is_empty());
    Ok(())
}
