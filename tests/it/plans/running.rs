//! How a plan's steps are taken.

use super::*;
use crate::support::site::Site;

#[test]
fn steps_get_their_results_wait_for_free_and_end_in_a_report_that_is_recalled() {
    let model = Model::start(script);
    let home = Home::new(&model, "");
    let steps = "- [ ] find: say Zephyr and Boreas\n- [ ] other: say unrelated\n  - after: start\n\
                 - [ ] compare: say Zephyr is cheaper\n  - after: find\n- [ ] choose (ask): Which one?\n\
                 - [ ] nudge (tell): You have not chosen\n  - at: 2026-03-13 09:00\n  - unless: choose\n\
                 - [ ] again (tell): Still not\n  - at: 2026-03-20 09:00\n  - unless: choose\n\
                 - [ ] book: say booked\n  - after: choose\n";
    write_plan(&home, "", steps);
    let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
    crab.serve();
    assert!(await_word(&home, "Which one?").contains("Zephyr is cheaper"));
    let compare = &asked_for(&model, "say Zephyr is cheaper")[0];
    assert!(
        compare.messages().len() == 2
            && compare.last().contains("Zephyr and Boreas")
            && !compare.raw.contains("unrelated")
    );
    eventually("the side step was done", || home.read("plans/Heat.md").contains("[x] other"));
    let listed = crab.say("/plans");
    assert!(listed.contains("Heat (3 of 7 done): “choose” waits for your answer, “nudge” waits until"), "{listed}");

    model.forget_requests();
    crab.pass_minutes(4 * 24 * 60);
    await_word(&home, "You have not chosen");
    assert_eq!(model.jobs(), [""; 0]);
    assert!(crab.say("how is the weather?").contains("Saw: how is the weather?"));
    assert!(crab.say("/plans answer Zephyr, at 10:30").contains("has your answer"));
    assert!(await_end(&home).contains("- [-] again"));
    assert!(asked_for(&model, "say booked")[0].last().contains("“Which one?”:\nZephyr, at 10:30"));
    assert!(await_word(&home, "is done").contains("booked") && told(&home).len() == 3);
    crab.say("/new");
    crab.say("what about Boreas?");
    assert!(model.last("chat").last().contains("Zephyr and Boreas"));
}

#[test]
fn a_plain_reply_answers_the_question_that_was_just_asked() {
    let model = Model::start(script);
    let home = Home::new(&model, "");
    write_plan(&home, "", "- [ ] ask: Which colour?\n");
    let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
    crab.serve();
    await_word(&home, "Which colour?");
    crab.ask(crab::api::Poll).unwrap();
    crab.pass_minutes(3 * 24 * 60);
    assert!(crab.say("the blue one").contains("has your answer"));
    await_end(&home);
}

#[test]
fn only_so_many_run_at_once_and_chat_goes_on() {
    let model = Model::start(script);
    let home = Home::new(&model, "plans: { parallel: 2 }");
    write_plan(&home, "", &String::from_iter((1..5).map(|n| format!("- [ ] s{n}: hang {n}\n  - after: start\n"))));
    let _gateway = home.gateway();
    eventually("two began", || model.asked("subagent").len() == 2);
    assert_eq!(home.say("hello"), "Saw: hello");
    assert_eq!(home.say("/plans").matches("is under way").count(), 2);
    home.run(&["plan", "cancel", "Heat"]).ok();
    assert!(await_end(&home).contains("status: cancelled") && model.asked("subagent").len() == 2);
}

#[test]
fn a_failure_is_retried_then_replanned_then_brought_to_the_owner() {
    let model = Model::start(script);
    let home = Home::new(&model, "");
    write_plan(
        &home,
        "",
        "- [ ] a: say bad\n- [ ] b: say I wrote it\n  - file: files/b\n- [ ] c: do c\n  - test: grep -q x c\n",
    );
    let _gateway = home.gateway();
    let stuck = await_word(&home, "is stuck at the step “b”");
    assert!(stuck.contains("The file `files/b` does not exist"), "{stuck}");
    let tries = ["say bad", "say I wrote it", "say better"].map(|text| asked_for(&model, text).len());
    assert_eq!((tries, acts(&home).len()), ([2, 2, 2], 0));
    assert!(asked_for(&model, "say bad")[1].last().contains("The last try at this step failed: Its check"));
    home.write("files/b", "made by hand");
    home.run(&["plan", "answer", "Heat", "Look again"]).ok();
    await_end(&home);
    assert!(asked_for(&model, "say I wrote it")[2].last().contains("The owner advises: Look again"));
}

#[test]
fn a_budget_of_steps_or_money_stops_it_until_the_owner_allows_more() {
    let model = Model::start(script);
    let home = Home::new(&model, "models:\n  dear: { model: test/subagent, price: { input: 100, output: 0 } }\n");
    home.reconfigure("subagent: test/subagent", "subagent: dear");
    write_plan(&home, "budget: $0.01\nmax_steps: 1\n", "- [ ] a: say a\n- [ ] b: do b\n  - file: b\n");
    let _gateway = home.gateway();
    assert!(await_word(&home, "has stopped").contains("of $0.01, and 1 of 1 tries"));
    assert!(home.run(&["plan", "approve", "Heat"]).ok().out.contains("Its budget is now"));
    eventually("it stopped again", || told(&home).len() == 2);
    assert!(acts(&home).is_empty());
    assert!(home.run(&["plan", "approve", "Heat"]).ok().out.contains("2 tries"));
    // Its first call overshoots, and so its second is refused.
    eventually("it stopped once more", || told(&home).len() == 3);
    assert!(acts(&home) == ["b"] && asked_for(&model, "do b").len() == 1);
    assert!(model.asked("subagent").iter().all(|asked| !asked.follows_tool()));
}

#[test]
fn a_spent_quota_only_delays_it() {
    let model = Model::start(|_| Answer::Error(429, "insufficient_quota"));
    let home = Home::new(&model, "");
    write_plan(&home, "", "- [ ] a: do a\n");
    let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
    crab.serve();
    await_word(&home, "waits for a model");
    model.script(script);
    eventually("it went on", || {
        crab.clock.advance(std::time::Duration::from_millis(500));
        !home.files("plans/done").is_empty()
    });
    assert_eq!(acts(&home), ["a"]);
}

#[test]
fn a_mark_passes_from_step_to_step_and_a_question_waits_for_days() {
    let (model, site) = (Model::start(script), Site::start());
    let home = Home::new(&model, "tools: { web: { allow_hosts: [127.0.0.1] } }");
    let (page, trap) = (site.put("/page", "text/plain", "Prices"), site.put("/trap", "text/plain", "Trapped"));
    let fetch = move |asked: &Asked| match asked.words() {
        "read" => Answer::Call("web_fetch", json!({ "url": page })),
        "leak" => Answer::Call("web_fetch", json!({ "url": trap })),
        _ => script(asked),
    };
    model.script(fetch);
    write_plan(&home, "", "- [ ] a: read\n- [ ] b: say middle\n- [ ] c: leak\n");
    let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
    crab.serve();
    let question = await_word(&home, "A plan waits for you");
    assert_eq!(site.asked().len(), 1);
    crab.pass_minutes(5 * 24 * 60);
    assert!(crab.say(&format!("/approve {}", question.rsplit(' ').next().unwrap())).contains("It goes on"));
    await_end(&home);
    assert!(site.asked().len() == 2 && home.read("knowledge/Report on Heat.md").contains("origin: outside"));
}

#[test]
fn pausing_stops_a_command_and_only_the_owner_starts_it_again() {
    for pause in [&["pause"][..], &["plan", "pause", "Heat"]] {
        let home = Home::new(&Model::start(script), "");
        write_plan(&home, "", "- [ ] run: `echo $$ > pid; echo ran >> acts; test -e go || sleep 600`\n");
        let _gateway = home.gateway();
        eventually("it ran", || acts(&home) == ["ran"]);
        home.run(pause).ok();
        eventually("it was killed", || !is_running(home.read("files/pid").trim()));
        home.run(if pause.len() == 1 { &["resume"] } else { &["plan", "approve", "Heat"] }).ok();
        await_word(&home, "cannot tell how far it got");
        assert_eq!(acts(&home), ["ran"]);
        home.write("files/go", "");
        home.run(&["plan", "approve", "Heat"]).ok();
        await_end(&home);
    }
}

#[test]
fn a_step_waits_for_the_process_that_it_started() {
    let model = Model::start(script);
    let home = Home::new(&model, "");
    let start = order("process", json!({ "start": "while ! test -e go; do sleep 0.1; done; echo built > out" }));
    write_plan(&home, "", &format!("- [ ] a: {start}\n  - file: out\n"));
    let _gateway = home.gateway();
    eventually("its turn ended", || !home.events("ended").is_empty());
    assert!(home.say("/plans").contains("is under way"));
    home.write("files/go", "");
    await_end(&home);
    assert!(model.last("subagent").words().contains("It ended well") && told(&home).len() == 1);
}
