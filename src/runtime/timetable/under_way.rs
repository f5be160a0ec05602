//! What a schedule's next run has to wait behind.

use std::collections::BTreeSet;

use crate::runtime::Sessions;

/// The ids of all that is still to be run, answered, passed on or delivered.
pub struct UnderWay(BTreeSet<String>);

impl UnderWay {
    pub fn of(sessions: &Sessions) -> Self {
        let mut ids = BTreeSet::new();
        // Held, or a parcel that is being passed on might be seen in neither session.
        for session in sessions.hold().all.iter() {
            let log = session.log();
            let asking = log.errands_question().and(log.errand()).map(|(message, _)| message);
            ids.extend(log.unanswered().into_iter().chain(asking).map(|message| message.id.clone()));
            ids.extend(log.outgoing().map(|reply| reply.id.clone()));
            ids.extend(log.parcels().into_iter().map(|(id, _)| id));
        }
        Self(ids)
    }

    /// Whether any starts so.
    pub fn has(&self, start: &str) -> bool {
        self.0.range(start.to_owned()..).next().is_some_and(|id| id.starts_with(start))
    }
}
