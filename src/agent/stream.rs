//! A reply on its way to the owner, before it is whole.

use crab_model::Progress;

use crate::tool::Disarmer;

#[derive(Default)]
pub(super) struct Stream<'a> {
    /// As the model wrote it. It is kept if the owner stops the turn.
    pub text: String,
    /// Once the session has read outside content.
    pub disarmer: Option<Disarmer<'a>>,
}

impl Stream<'_> {
    /// What the owner may be shown of it.
    pub fn pass(&mut self, progress: Progress) -> Option<Progress> {
        match (progress, &mut self.disarmer) {
            (Progress::Text(more), disarmer) => {
                self.text += &more;
                let safe = disarmer.as_mut().map(|disarmer| disarmer.stream(&more)).unwrap_or(more);
                (!safe.is_empty()).then_some(Progress::Text(safe))
            }
            (Progress::Restart, disarmer) => {
                self.text.clear();
                disarmer.iter_mut().for_each(Disarmer::restart);
                Some(Progress::Restart)
            }
            // It may name a tool that the model made up.
            (Progress::Status(doing), Some(disarmer)) => Some(Progress::Status(disarmer.phrase(&doing))),
            (progress, _) => Some(progress),
        }
    }

    /// Ends a model's answer. Returns its last word, if that was held back.
    pub fn finish(&mut self) -> Option<Progress> {
        self.text.clear();
        let rest = self.disarmer.as_mut()?.stream(" ");
        (!rest.trim().is_empty()).then(|| Progress::Text(rest.trim_end().into()))
    }
}
