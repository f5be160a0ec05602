//! A reminder is set for the time that was meant, or not at all.

use crab::schedule::{Pieces, Rule, When, deadline, first_day, repetition, split_request};
use crab_store::clock::Clock;
use jiff::tz::TimeZone;

use crate::reminders::told;
use crate::support::*;

/// Half past eleven in Lisbon.
const MONDAY: &str = "2027-01-04T11:30:00Z";

fn clock() -> Clock {
    Clock::manual(MONDAY.parse().unwrap(), TimeZone::get("Europe/Lisbon").unwrap())
}

/// The first run, how it repeats, and how many runs there are if it ends.
fn described(rule: &Rule) -> String {
    let clock = clock();
    let first = rule.after(clock.now()).map(|run| clock.local(run).strftime("%m-%d %H:%M").to_string());
    let count = rule.until.map(|_| format!("{} runs", rule.runs_after(clock.now()).count()));
    [first, repetition(rule, &clock.zone()), count].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Each line is an input, ` => `, and its outcome. One that starts with `?` is a part of the refusal.
#[track_caller]
fn check(table: &str, outcome: impl Fn(&str) -> anyhow::Result<String>) {
    let rows = table.lines().filter_map(|line| line.trim().split_once(" => "));
    let wrong = rows.filter_map(|(input, right)| match (outcome(input), right.strip_prefix('?')) {
        (Ok(got), None) if got == right => None,
        (Err(refusal), Some(part)) if refusal.to_string().contains(part) => None,
        (got, _) => Some(format!("{input} => {:?}, not {right}", got.map_err(|refusal| refusal.to_string()))),
    });
    let wrong: Vec<String> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn parts<const N: usize>(input: &str) -> [Option<&str>; N] {
    let mut parts = input.split('|').map(str::trim);
    std::array::from_fn(|_| parts.next().filter(|part| !part.is_empty()))
}

#[test]
fn the_parts_that_a_model_names() {
    let table = "
        tomorrow => 01-05 09:00
        day after tomorrow | 5:30 => 01-06 05:30
        | 08:00 => 01-05 08:00
        Monday | evening => 01-04 19:00
        next Friday | noon => 01-08 12:00
        Friday next week => 01-15 09:00
        January 14 | 8:00 20:30 => 01-14 08:00, that day at 08:00 and 20:30
        the 15th => 01-15 09:00
        Friday the 15th => 01-15 09:00
        this weekend => 01-09 09:00
        in 1 hour 30 minutes => 01-04 13:00
        in 3 days | 18:00 => 01-07 18:00
        2 days before 3 May => 05-01 09:00
        2027-07-01 | 15:00 | | | EST => 07-01 20:00
        tomorrow | 18:00 | | | tokyo => 01-05 09:00
        | 08:00 20:00 | day except Sunday | until 14 January => 01-04 20:00, every day except Sunday at 08:00 and 20:00, until 2027-01-14, 19 runs
        today | 08:00 | every day | for 10 days => 01-05 08:00, every day at 08:00, until 2027-01-14, 10 runs
        | 08:00 20:00 | every day | 4 times => 01-04 20:00, every day at 08:00 and 20:00, until 2027-01-06 08:00, 4 runs
        | | every 8 hours | 3 days => 01-04 19:30, every 8 hours, until 2027-01-07 11:30, 9 runs
        | | Monday and Thursday | 3 weeks => 01-07 09:00, every Monday and Thursday at 09:00, until 2027-01-27, 6 runs
        next week | 07:00 | every weekday | Friday => 01-11 07:00, every weekday at 07:00, until 2027-01-15, 5 runs
        | | every evening => 01-04 19:00, every day at 19:00
        | | every other Friday => 01-08 09:00, every 2 weeks
        | | every month on the 1st => 02-01 09:00, every month
        3 May | | every year => 05-03 09:00, every year
        | 15:00 | every day | | New York => 01-04 20:00, every day at 15:00 (America/New_York time)
        | | => ?When should I remind you?
        today => ?At what time today
        today | 08:00 => ?has passed
        next week => ?On which day
        someday => ?Which day
        Friday 14 January => ?is a Thursday
        30 February => ?Which day
        tomorrow | 25:00 => ?What time of day
        in 20 minutes | 18:00 => ?or at 18:00
        tomorrow | | | Friday => ?How often
        | | now and then => ?How often
        | 08:00 20:00 | every 8 hours => ?or at those times
        | | every weekday except weekdays => ?no day to come
        1 March | | every day | 14 January => ?before its first run
        tomorrow | 15:00 | | | IST => ?name a city
        tomorrow | 15:00 | | | Atlantis => ?Which time zone";
    check(table, |input| {
        let [day, times, repeat, until, zone] = parts(input).map(|part| Some(part.unwrap_or_default().to_owned()));
        let times = times.unwrap().split(' ').map(String::from).collect();
        Ok(described(&When { day, times, repeat, until, zone }.rule(&clock())?))
    });
}

#[test]
fn first_days_and_deadlines_look_ahead() {
    let table = "
        by Friday => 2027-01-08 2027-01-08
        Monday => 2027-01-11 2027-01-04
        tonight => 2027-01-04 2027-01-04
        this week => 2027-01-04 2027-01-10
        next week => 2027-01-11 2027-01-17
        this month => 2027-01-01 2027-01-31
        by the end of the month => 2027-01-31 2027-01-31
        end of next month => 2027-02-28 2027-02-28
        March => 2027-03-01 2027-03-31
        1 March => 2027-03-01 2027-03-01
        2 January => 2028-01-02 2028-01-02
        this year => 2027-01-01 2027-12-31
        in 2 weeks => 2027-01-18 2027-01-18
        some day => ?Which day
        yesterday => ?has passed";
    let today = clock().today();
    check(table, |words| Ok(format!("{} {}", first_day(words, today)?, deadline(words, today)?)));
}

#[test]
fn a_request_is_split_only_where_that_is_certain() {
    let table = "
        tomorrow at 6p to call mum => 01-05 18:00: call mum
        at seven to call mum => 01-04 19:00: call mum
        tomorrow at seven thirty pm call mum => 01-05 19:30: call mum
        tomorrow at quarter to 8, the bins go out => 01-05 07:45: the bins go out
        at 5 to book the dentist for Monday => 01-04 17:00: book the dentist for Monday
        tomorrow at 9 to call Ana on Friday => 01-05 09:00: call Ana on Friday
        tomorrow at 9 to confirm the meeting at 3pm => 01-05 09:00: confirm the meeting at 3pm
        tomorrow to call Ana at 3pm => 01-05 15:00: call Ana
        to turn the heating on at 6pm => 01-04 18:00: turn the heating on
        at 8pm to plan movie night => 01-04 20:00: plan movie night
        pay invoice 4411 on Friday => 01-08 09:00: pay invoice 4411
        in 20 minutes to check the train at 5pm => 01-04 11:50: check the train at 5pm
        3pm EST to join the call => 01-04 20:00: join the call
        Friday at 6pm Tokyo time to call Ken => 01-08 09:00: call Ken
        this weekend to fix the bike => 01-09 09:00: fix the bike
        every day at 8am and 8pm to take pills => 01-04 20:00, every day at 08:00 and 20:00: take pills
        every morning and evening to feed Tom => 01-04 19:00, every day at 09:00 and 19:00: feed Tom
        every day at 8, 12 and 18 to drink => 01-04 12:00, every day at 08:00, 12:00 and 18:00: drink
        every day except Sunday to run => 01-05 09:00, every day except Sunday at 09:00: run
        every day except Saturday and Sunday at 7am to run => 01-05 07:00, every day except Saturday and Sunday at 07:00: run
        every day at 8 for 10 days to take pills => 01-05 08:00, every day at 08:00, until 2027-01-14, 10 runs: take pills
        every day at 8 to take pills until 14 January => 01-05 08:00, every day at 08:00, until 2027-01-14, 10 runs: take pills
        every day at 8 to walk for 30 minutes => 01-05 08:00, every day at 08:00: walk for 30 minutes
        every day from Monday to Friday at 9 to stand => 01-05 09:00, every weekday at 09:00: stand
        every day until March to swim => ?On which day should it end
        at 8 to take pills every day => 01-05 08:00, every day at 08:00: take pills
        every hour until 3pm to stretch => 01-04 12:30, every hour, until 2027-01-04 15:00, 3 runs: stretch
        mañana a las 8 llamar a mamá => ?just say it in the chat
        morgen um 8 Mama anrufen => ?just say it in the chat
        tomorrow a las 8 llamar => ?part of the time
        tomorrow at 5:30 to wake me => ?5:30am or 5:30pm
        wake me tomorrow at 5:30 => ?5:30am or 5:30pm
        every day at 6 to run => ?6:00am or 6:00pm
        every day at 8 and 10pm to check => ?8:00am or 8:00pm
        3pm IST to call => ?name a city
        3pm SAST call Thabo => ?part of the time
        tomorrow after lunch to call => ?part of the time
        tomorrow evning to call => ?part of the time
        tomorrow at sevenish to call => ?part of the time
        tomorrow to book a table for 8pm => ?part of the time
        tomorrow to confirm the meeting on Friday at 3pm => ?part of the time
        book the dentist for Monday at 3 => ?part of the time
        call mum tomorrow about the trip at 3pm => ?part of the time
        at 5 to book a table on Friday => ?part of the time
        at 8 to take pills daily with food => ?part of the time
        on Saturday and Sunday at 9 to run => ?part of the time
        at 10 to 6 call mum => ?part of the time
        every day twice to take pills => ?part of the time
        every day at 8 except holidays to run => ?part of the time
        tomorrow at 9 => ?What should I remind you of";
    check(table, |request| {
        let (rule, text) = split_request(request, clock().now(), &clock().zone())?;
        Ok(format!("{}: {text}", described(&rule)))
    });
}

#[test]
fn the_options_of_the_command() {
    let table = "
        10:00 | day => 01-05 10:00, every day at 10:00
        9 | weekday => 01-05 09:00, every weekday at 09:00
        | 3d => 01-07 11:30, every 3 days
        18:00 | 3 days => 01-04 18:00, every 3 days
        2027-05-03T15:00:00Z | week => 05-03 16:00, every week
        2027-05-03 15:00+02:00 => 05-03 14:00
        8am and 8pm | day except Sunday | | 5 times => 01-04 20:00, every day except Sunday at 08:00 and 20:00, until 2027-01-06, 5 runs
        | | 30 7 * * 1-5 | Friday => 01-05 07:30, every weekday at 07:30, until 2027-01-08, 4 runs
        | | 0 9 1 * * => 02-01 09:00, at 09:00, on day 1 of the month
        | | 0 */2 * * * => 01-04 12:00, every 2 hours at minute 0
        | | */15 9-17 * * * => 01-04 11:45, every 15 minutes from 9:00 to 17:59
        10:00 => ?10:00am or 10:00pm
        5:30 | day => ?5:30am or 5:30pm
        tomorrow | | | Friday => ?Add --every
        9 | day | | whenever => ?Which day";
    check(table, |input| {
        let [at, every, cron, until] = parts(input);
        Ok(described(&Pieces { at, every, cron, until, zone: None }.rule(clock().now(), &clock().zone())?))
    });
}

#[test]
fn a_series_keeps_its_times_and_days_off_and_is_done_after_its_last_day() {
    let home = Home::with_config("timezone: Europe/Lisbon");
    let crab = InProcess::at(&home, MONDAY);
    let receipt = crab.say("/remind every day except Wednesday at 8am and 20:30 until Thursday to take pills");
    let said = "Reminder set for Monday 2027-01-04 20:30 (Europe/Lisbon), then every day except Wednesday at 08:00 and \
                20:30, until 2027-01-07: take pills";
    assert!(receipt.starts_with(said), "{receipt}");
    let mut came = Vec::new();
    for _ in 0..5 * 48 {
        crab.pass_minutes(30);
        if told(&crab) == "Reminder: take pills" {
            came.push(crab.clock.now().strftime("%a %H:%M").to_string());
        }
    }
    assert_eq!(came, ["Mon 20:30", "Tue 08:00", "Tue 20:30", "Thu 08:00", "Thu 20:30"]);
    assert_eq!(home.files("reminders"), ["reminders/done/take pills.md"]);
}

#[test]
fn a_file_means_one_thing_or_is_reported() {
    let table = "
        at: 2027-01-05; every: day; times: [8:00, 20:30]; except: [Sunday, 2027-01-06] => 01-05 08:00, every day except Sunday and 2027-01-06 at 08:00 and 20:30
        every: weekday; times: 12:00, 18:00; until: 5 January 2027 => 01-04 12:00, every weekday at 12:00 and 18:00, until 2027-01-05, 4 runs
        every: day; at: [08:00, 20:00] => 01-04 20:00, every day at 08:00 and 20:00
        at: 2027-01-05T08:00; every: month on the last Friday => 01-29 08:00, every month on the last Friday at 08:00
        at: 2027-01-05T08:00; every: month on the first Monday => 02-01 08:00, every month on the first Monday at 08:00
        at: 2027-01-05T08:00; every: month on the last day => 01-31 08:00, every month on the last day at 08:00
        at: 2027-01-05T08:00; every: Monday, Wednesday and Friday => 01-06 08:00, every Monday, Wednesday and Friday at 08:00
        every: weekday; at: 5:30 => 01-04 17:30, every weekday at 17:30
        every: 3 weeks; at: 9 => ?does not fix its runs
        at: 3 de mayo de 2027; tags: [a]; aliases: b; title: c; excerpt: d; created_at: e => 05-03 09:00
        at: 2027-01-05; evry: day => ?use `every`
        at: 2027-01-05; every: day; untill: 2027-02-01 => ?use `until`
        at: 2027-01-05; every: day; ends: 2027-02-01 => ?use `until`
        at: 2027-01-05; every: day; end_date: 2027-02-01 => ?use `until`
        at: 2027-01-05; every: day; until: Friday => ?not one certain day
        at: 2027-01-05; every: day; until: 2026-01-01 => ?before its `at`
        at: 2027-01-05; every: day; except: holidays => ?is not days
        at: 2027-01-05; until: 2027-02-01 => ?need an `every`
        cron: 0 9 * * *; times: 08:00 => ?`times` needs";
    let home = Home::with_config("timezone: Europe/Lisbon");
    let crab = InProcess::at(&home, MONDAY);
    check(table, |properties| {
        home.write("reminders/It.md", format!("---\n{}\n---\n", properties.replace("; ", "\n")));
        let (read, unreadable) = crab::schedule::read_all(&crab.client.store.workspace, &clock().zone());
        read.first().map(|it| described(&it.rule)).ok_or_else(|| anyhow::anyhow!(unreadable[0].cause.clone()))
    });
}
