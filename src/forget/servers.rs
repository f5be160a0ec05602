//! What the owner's calendars and contacts hold of the words. It is named and left, since it is theirs and lies elsewhere.

use std::time::Duration;

use crab_calendar::Details;
use crab_store::text;

use super::Survey;

pub async fn look(survey: &mut Survey<'_>) {
    let (diary, phrases) = (&survey.memory.diary, &survey.words.phrases);
    tokio::join!(diary.calendars.refresh(Duration::ZERO), diary.contacts.refresh(Duration::ZERO));
    let holds = |event: &Details| {
        let guests = event.organizer.iter().chain(&event.attendees).flat_map(|it| it.name.iter().chain([&it.address]));
        [&event.title, &event.location, &event.description].into_iter().chain(guests).any(|it| phrases.is_in(it))
    };
    let events = diary.calendars.count(holds).into_iter().filter(|(_, count)| *count > 0);
    let events =
        events.map(|(name, count)| format!("{} in the calendar {}", text::count(count, "event"), phrases.blank(&name)));
    let cards = diary.contacts.cards().iter().filter(|card| phrases.is_in(&card.to_string())).count();
    let unread =
        diary.calendars.troubles().into_iter().chain(diary.contacts.trouble()).filter(|it| it.copied.is_none());
    let mailbox =
        survey.store.config.mailbox.is_some().then(|| "any mail in your mailbox, which was not searched".into());
    let lines = events.chain((cards > 0).then(|| format!("{} among your contacts", text::count(cards, "card"))));
    let lines =
        lines.chain(unread.map(|it| format!("anything in {}, which cannot be read now", it.source))).chain(mailbox);
    survey.findings.on_servers = lines.collect();
}
