//! What the owner's orders reach, and what is never done twice or taken for done.

use super::*;

#[test]
fn an_old_file_proves_nothing() {
    let model = Model::start(script);
    let home = Home::new(&model, "");
    home.write_old("files/old", "from last year");
    write_plan(&home, "", "- [ ] a: say it is saved\n  - file: old\n");
    let _gateway = home.gateway();
    await_word(&home, "has not been written since the plan began");
}

#[test]
fn a_pause_during_the_checks_repeats_no_work() {
    for step in ["a: do a", "a (run): echo a >> acts"] {
        let model = Model::start(script);
        let home = Home::new(&model, "");
        write_plan(&home, "", &format!("- [ ] {step}\n  - test: echo $$ > pid; test -e go || sleep 600\n"));
        let _gateway = home.gateway();
        eventually("the test began", || {
            std::fs::read(home.workspace().join("files/pid")).is_ok_and(|it| !it.is_empty())
        });
        home.run(&["plan", "pause", "Heat"]).ok();
        eventually("it was killed", || !is_running(home.read("files/pid").trim()));
        eventually("the work was logged", || home.text_of("state/plans").contains("worked"));
        home.write("files/go", "");
        home.run(&["plan", "approve", "Heat"]).ok();
        await_end(&home);
        assert_eq!(acts(&home), ["a"]);
    }
}

#[test]
fn a_plan_with_a_slip_can_be_cancelled() {
    let model = Model::start(script);
    let home = Home::new(&model, "");
    let step = "- [ ] a (run): `echo $$ > pid; echo ran >> acts; sleep 600`\n";
    write_plan(&home, "id: heat\n", step);
    let _gateway = home.gateway();
    eventually("it ran", || acts(&home) == ["ran"]);
    write_plan(&home, "id: heat\n", &format!("{step}- [ ] b: say b\n  - after: typo\n"));
    home.run(&["plan", "cancel", "Heat"]).ok();
    assert!(await_end(&home).contains("after: typo"));
    eventually("it was killed", || !is_running(home.read("files/pid").trim()));
}

#[test]
fn one_yes_repeats_one_act() {
    let model = Model::start(script);
    let home = Home::new(&model, "");
    let step = |name| format!("- [ ] {name} (run): `echo {name} >> acts; sleep 600`\n  - after: start\n");
    write_plan(&home, "", &(step("a") + &step("b")));
    let _gateway = home.gateway();
    eventually("both ran", || acts(&home).len() == 2);
    ["pause", "approve"].iter().for_each(|order| drop(home.run(&["plan", order, "Heat"]).ok()));
    ["step “a”", "step “b”"].iter().for_each(|words| drop(await_word(&home, words)));
    assert!(home.run(&["plan", "approve", "Heat"]).ok().out.contains("Something else in it still waits"));
    assert_eq!(home.text_of("state/plans").matches("reset").count(), 1);
}

#[test]
fn an_answer_reaches_only_the_plan_that_it_names_and_a_nudge_waits_for_none() {
    let model = Model::start(script);
    let home = Home::new(&model, "");
    let nudge = "- [ ] nudge (ask): Chosen yet?\n  - at: 2020-01-01 09:00\n  - unless: pick\n";
    write_plan(&home, "", &format!("- [ ] pick (ask): When?\n{nudge}"));
    let _gateway = home.gateway();
    await_word(&home, "Chosen yet?");
    assert!(home.run(&["agent", "-m", "/plans answer Kitchen: cancel it"]).err.contains("No plan is called"));
    home.say("/plans answer 10:30");
    await_end(&home);
    assert!(home.text_of("knowledge").contains("answered: 10:30"));
}

#[test]
fn every_result_reaches_the_step_that_waits_for_it() {
    let model = Model::start(script);
    let home = Home::new(&model, "");
    let steps: String = (1..=10).map(|at| format!("- [ ] s{at} (run): `cat; echo part{at}.`\n")).collect();
    write_plan(&home, "", &format!("{steps}%% [old] %% - [ ] sum: say all\n  - text: of any kind\n"));
    let _gateway = home.gateway();
    assert!(await_end(&home).contains("%% [old] %% - [x] sum"));
    let asked = model.asked("subagent").remove(0).last().to_owned();
    assert!((1..=10).all(|at| asked.matches(&format!("part{at}.")).count() == 2), "{asked}");
}
