//! Trying every relay for `crab pair` and `crab doctor`.

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use nostr::prelude::RelayUrl;

use super::Account;
use super::envelope::Protocol;
use super::link::{Link, in_time};
use super::proof::{self, Evidence, Verdict, Verdicts};

/// How crab's own relays fared.
pub struct Survey(Verdicts);

impl Survey {
    /// Fails if no relay carries either protocol.
    pub async fn take(account: &Account) -> Result<Self> {
        let own = Protocol::BOTH.map(|it| account.relays.offered(it).iter().map(move |url| (url.clone(), it)));
        let survey = Self(try_all(account, own.into_iter().flatten().collect()).await);
        let faults = proof::faults(&survey.0).join("; ");
        ensure!(
            Protocol::BOTH.iter().any(|it| survey.has(*it)),
            "no relay carried a message from crab to itself: {faults}"
        );
        Ok(survey)
    }

    fn has(&self, protocol: Protocol) -> bool {
        self.0.iter().any(|((_, tried), verdict)| *tried == protocol && *verdict == Verdict::Carries)
    }

    /// How many of the protocols it carries.
    pub fn score(&self, url: &RelayUrl) -> usize {
        self.0.iter().filter(|((tried, _), verdict)| tried == url && **verdict == Verdict::Carries).count()
    }

    pub fn faults(&self) -> Vec<String> {
        let missing = Protocol::BOTH.into_iter().filter(|protocol| !self.has(*protocol));
        let missing = missing.map(|it| format!("no relay carried {}, which {}", it.name(), it.users()));
        proof::faults(&self.0).into_iter().chain(missing).collect()
    }
}

/// Fails if no relay carries a protocol that is in use. Otherwise returns what is wrong with any.
pub async fn for_doctor(account: &Account) -> Result<Vec<String>> {
    let mut theirs = account.reply_relays();
    theirs.retain(|(url, protocol)| !account.relays.offered(*protocol).contains(url));
    let (own, mut theirs) = tokio::join!(Survey::take(account), try_all(account, theirs));
    let own = own?;
    let mut used: Vec<Protocol> = account.owner_keys().iter().map(|it| account.ledger().peer(*it).best()).collect();
    used.extend(used.is_empty().then_some(Protocol::Nip17));
    ensure!(used.iter().all(|protocol| own.has(*protocol)), own.faults().join("; "));
    theirs.retain(|_, verdict| matches!(verdict, Verdict::Withholds(_)));
    let theirs =
        proof::faults(&theirs).into_iter().map(|fault| format!("{fault}; your app lists it, so change it there"));
    Ok(own.faults().into_iter().chain(theirs).collect())
}

async fn try_all(account: &Account, trials: Vec<(RelayUrl, Protocol)>) -> Verdicts {
    let tries = trials.into_iter().map(|(url, protocol)| async move {
        let judge = async {
            account.prober.judge(&mut Link::open(&url, &account.keys).await?, protocol, Evidence::Fresh).await
        };
        let verdict = in_time(judge).await.unwrap_or_else(|error| Verdict::Withholds(format!("{error:#}")));
        ((url, protocol), verdict)
    });
    join_all(tries).await.into_iter().collect()
}
