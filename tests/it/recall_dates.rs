//! The days that a text speaks of.

use crab_store::dates::{Lean, find};
use jiff::civil::date;
use proptest::prelude::*;

/// Each mention, as seen on Wednesday 2026-06-10.
fn found(text: &str, lean: Lean) -> String {
    let mentions = find(text, date(2026, 6, 10), lean).into_iter().map(|mention| {
        let end = if mention.first == mention.last { String::new() } else { format!("..{}", mention.last) };
        format!("{}={}{end}", text.get(mention.span).unwrap(), mention.first)
    });
    mentions.collect::<Vec<_>>().join(", ")
}

#[test]
fn days_ahead() {
    for (text, expected) in [
        ("dentist tomorrow at 9", "tomorrow=2026-06-11"),
        ("the day after tomorrow", "the day after tomorrow=2026-06-12"),
        ("next Tuesday", "next Tuesday=2026-06-16"),
        ("on Wednesday", "Wednesday=2026-06-17"),
        ("Friday next week", "Friday next week=2026-06-19"),
        ("next week on Friday", "next week on Friday=2026-06-19"),
        ("due in three weeks", "in three weeks=2026-07-01"),
        ("in a couple of days", "in a couple of days=2026-06-12"),
        ("two months from now", "two months from now=2026-08-10"),
        ("this weekend", "this weekend=2026-06-13..2026-06-14"),
        ("in March", "March=2027-03-01..2027-03-31"),
        ("by Friday, 3rd of July", "Friday, 3rd of July=2026-07-03"),
        ("on Feb. 29", "Feb. 29=2028-02-29"),
        ("on the 5th.", "the 5th=2026-07-05"),
        ("até amanhã", "amanhã=2026-06-11"),
        ("明天见", "明天=2026-06-11"),
    ] {
        assert_eq!(found(text, Lean::Future), expected);
    }
}

#[test]
fn days_behind() {
    for (text, expected) in [
        ("last Tuesday and last night", "last Tuesday=2026-06-09, last night=2026-06-09"),
        ("last March", "last March=2026-03-01..2026-03-31"),
        ("last June", "last June=2025-06-01..2025-06-30"),
        ("last week", "last week=2026-06-01..2026-06-07"),
        ("the past 10 days", "past 10 days=2026-05-31..2026-06-10"),
        ("a year ago", "a year ago=2025-01-01..2025-12-31"),
        ("in October", "October=2025-10-01..2025-10-31"),
        ("May 8, 2023 or 8 May,2023", "May 8, 2023=2023-05-08, 8 May,2023=2023-05-08"),
        ("2023-05-08, 25/12/2023, 05.01.2024", "2023-05-08=2023-05-08, 25/12/2023=2023-12-25, 05.01.2024=2024-01-05"),
        ("in 2019", "2019=2019-01-01..2019-12-31"),
        ("am 3. März", "3. März=2026-03-03"),
        ("8 de mayo de 2023", "8 de mayo de 2023=2023-05-08"),
        ("j'ai couru hier", "hier=2026-06-09"),
        ("вчера, в марте", "вчера=2026-06-09, марте=2026-03-01..2026-03-31"),
        ("2024年3月5日", "2024年3月5日=2024-03-05"),
    ] {
        assert_eq!(found(text, Lean::Past), expected);
    }
}

#[test]
fn habits_verbs_names_and_doubtful_dates_are_no_mentions() {
    for text in [
        "every Tuesday",
        "on Tuesdays",
        "every Monday and Thursday",
        "I may go, and this may help",
        "option 3 may work",
        "April and I met at June's",
        "the last week of term",
        "and the next month we moved",
        "on the 3rd floor",
        "03/04/2026",
        "30 February 2024",
        "ich bin hier, guten Morgen",
        "por la mañana",
    ] {
        assert_eq!((found(text, Lean::Past), found(text, Lean::Future)), Default::default(), "{text}");
    }
}

proptest! {
    #![proptest_config(crate::support::seeded(300))]
    #[test]
    fn mentions_are_ordered_and_lie_in_the_text(
        text in "((in|last|next|the|of|May|Friday|years|weeks|ago|from|65535|31|2024|月|年|[-/.,']|\\PC) ?){0,12}"
    ) {
        let mut end = 0;
        for mention in find(&text, date(2026, 6, 10), Lean::Future) {
            prop_assert!(mention.span.start >= end && text.get(mention.span.clone()).is_some());
            prop_assert!(mention.first <= mention.last);
            end = mention.span.end;
        }
    }
}
