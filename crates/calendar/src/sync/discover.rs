//! From whatever address the owner gave to the places where their collections are listed (RFC 6764).

use anyhow::Result;
use url::Url;

use super::copy::Replica;
use super::dav::{Dav, NotGiven};
use super::xml::Resource;

async fn describe(dav: &Dav<'_>, url: &Url) -> Result<Option<(Url, Resource)>> {
    let addresses = if dav.format.collection == "calendar" { "<f:calendar-user-address-set/>" } else { "" };
    let wanted = format!("<resourcetype/><current-user-principal/><f:{}-home-set/>{addresses}", dav.format.collection);
    match dav.properties(url, "0", &wanted).await {
        Ok((url, listing)) => Ok(listing.resources.into_iter().next().map(|it| (url, it))),
        Err(error) if error.downcast_ref::<NotGiven>().is_some_and(|it| it.1.as_u16() <= 501 && it.1 != 500) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// A copy that has no collections yet. Nothing if no such server is there.
pub async fn discover(dav: &Dav<'_>) -> Result<Option<Replica>> {
    let given = &dav.account.url;
    let well_known = given.join(&format!("/.well-known/{}", dav.format.protocol.to_lowercase()))?;
    // A wrong path must not quietly lead to all that the account has.
    for start in [Some(given), Some(&well_known).filter(|_| given.path() == "/")].into_iter().flatten() {
        let Some((url, found)) = describe(dav, start).await? else { continue };
        let principal = found.hrefs("current-user-principal").first().map(|href| url.join(href)).transpose()?;
        let about = match &principal {
            Some(principal) => describe(dav, principal).await?,
            None => None,
        };
        let (base, about) = about.as_ref().map_or((&url, &found), |(base, about)| (base, about));
        let homes = match found.has("resourcetype", dav.format.collection) {
            Some(true) => vec![url.to_string()],
            _ => {
                let homes = about.hrefs(&format!("{}-home-set", dav.format.collection)).iter();
                homes.map(|href| Ok(base.join(href)?.into())).collect::<Result<_>>()?
            }
        };
        if !homes.is_empty() {
            let addresses = about.hrefs("calendar-user-address-set").iter();
            let addresses = addresses.map(|it| it.to_lowercase().trim_start_matches("mailto:").into()).collect();
            return Ok(Some(Replica {
                homes,
                principal: principal.map(String::from),
                addresses,
                ..Replica::default()
            }));
        }
    }
    Ok(None)
}
