//! A plan of ten steps with a fork, a wait and a question, killed at each of its durable writes in turn.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use super::*;

const STEPS: &str = "\
- [ ] a: do a
    - file: a
- [ ] left (run): `echo left >> acts`
- [ ] right: do right
    - after: a
    - file: right
- [ ] join: say joined
    - after: left, right
- [ ] news (tell): Halfway
- [ ] choose (ask): Which one?
- [ ] nudge (tell): Never sent
    - at: 2999-01-01 09:00
    - unless: choose
- [ ] wait (tell): The wait is over
    - after: choose
    - at: WHEN
- [ ] last (run): `echo last >> acts; echo x > last`
    - file: last
- [ ] bye (tell): Goodbye
    - after: last, nudge
";

/// Plays the owner, and starts the gateway again if `fault` ends it. Returns whether it did.
fn carry_through(model: &Model, fault: &str) -> bool {
    let home = Home::new(model, "");
    let tomorrow = (jiff::Timestamp::now() + std::time::Duration::from_hours(24)).strftime("%Y-%m-%d %H:%M");
    write_plan(&home, "", &STEPS.replace("WHEN", &tomorrow.to_string()));
    let (mut gateway, mut was_broken) = (home.start_broken(&["gateway"], fault), false);
    let (mut has_waited, mut skipped) = (false, 0);
    eventually(&format!("the plan ended, with write {fault}"), || {
        if gateway.has_ended() {
            assert!(!std::mem::replace(&mut was_broken, true), "{}", gateway.err());
            gateway = home.start_broken(&["gateway"], "");
        }
        let Ok(note) = std::fs::read_to_string(home.workspace().join("plans/Heat.md")) else { return true };
        let log = home.text_of("state/plans");
        if log.matches("\"stuck-").count() > note.matches("[-] ").count() - note.matches("[-] nudge").count() {
            skipped += usize::from(home.run(&["plan", "skip", "Heat"]).code == Some(0));
        } else if log.contains("\"ask-") && !log.contains("The blue one") {
            home.run(&["plan", "answer", "Heat", "The blue one"]);
        } else if note.contains("[x] choose") && !std::mem::replace(&mut has_waited, true) {
            assert!(!note.contains("[x] wait"));
            home.set_clock_ahead(2 * 24 * 3600);
        }
        false
    });
    let (note, mut acts, told) = (home.read("plans/done/Heat.md"), acts(&home), told(&home));
    assert!(note.contains("status: done") && !note.contains("[ ]") && skipped <= 2, "{fault}: {note}");
    for name in ["a", "left", "right", "last"] {
        let times = acts.extract_if(.., |act| act == name).count();
        assert!(times == 1 || (times == 0 && note.contains(&format!("[-] {name}"))), "{fault}: {name} {times} times");
    }
    for (words, times) in
        [("Halfway", 1), ("Which one?", 1), ("wait is over", 1), ("Goodbye", 1), ("is done", 1), ("Never", 0)]
    {
        assert_eq!(told.iter().filter(|text| text.contains(words)).count(), times, "{fault}: {words} in {told:?}");
    }
    assert_eq!(home.files("knowledge"), ["knowledge/Report on Heat.md"], "{fault}");
    assert!(home.text_of("knowledge").contains("The blue one"), "{fault}");
    was_broken
}

/// Every other kill also tears the line that was being written.
fn break_writes(writes: impl Iterator<Item = usize>) -> usize {
    let (model, mut random) = (Model::start(script), fastrand::Rng::with_seed(20));
    let faults = writes.map(|write| format!("{write} tear {}", random.usize(..2) * random.usize(1..50)));
    faults.take_while(|fault| carry_through(&model, fault)).count()
}

#[test]
fn a_kill_repeats_no_act_and_the_plan_ends_once() {
    assert!(break_writes((30..).step_by(37)) > 2);
}

#[test]
#[ignore = "takes minutes; run by scripts/test-real.sh"]
fn nor_does_a_kill_at_any_other_write() {
    let halves = std::thread::scope(|threads| {
        [1, 2].map(|first| threads.spawn(move || break_writes((first..).step_by(2)))).map(|it| it.join())
    });
    let writes: usize = halves.into_iter().map(Result::unwrap).sum();
    println!("{writes} writes were broken");
    assert!(writes > 100);
}
