//! The page as a channel.

use rustix::process::Signal;
use serde_json::json;

use crate::support::page::{self, *};
use crate::support::*;

fn hanging(asked: &Asked) -> Answer {
    if asked.words() == "slowly" { Answer::Hang("**So far** so good") } else { obedient(asked) }
}

#[test]
fn a_message_is_logged_once_however_often_it_is_sent() {
    let model = Model::start(usual);
    let home = page::home(&model, "", "");
    let (visitor, message) = (Visitor::of(&home), json!({ "id": "one", "text": "hello" }));
    visitor.send(message.clone()).is(204);
    assert_eq!(home.events("message").len(), 1);
    visitor.send(message.clone()).is(204);
    eventually("it was delivered", || home.events("delivered").len() == 1);
    home.run(&["learn"]).ok();
    assert!(home.files("sessions/open").is_empty());
    visitor.send(message).is(204);
    assert_eq!((home.events("message").len(), model.asked("chat").len()), (1, 1));
    assert!(!model.last("chat").system().contains("phone"));
    assert!(visitor.get(&visitor.get("/sessions").attribute("a.row", "href")).text.contains("Echo: hello"));
}

#[test]
fn without_a_gateway_an_answer_streams_holds_up_nothing_and_can_be_stopped() {
    let model = Model::start(hanging);
    let home = page::home(&model, "", "");
    let visitor = Visitor::of(&home);
    visitor.send(json!({ "id": "one", "text": "slowly" })).is(204);
    visitor.read(&mut visitor.events(), Some("<strong>So far</strong> so good"));
    // A page that is opened meanwhile sees it too.
    visitor.read(&mut visitor.events(), Some("<strong>So far</strong> so good"));
    visitor.post("/task/add", &[("text", "Call the plumber")]).is(200);
    visitor.say(&home, "/stop");
    eventually("it stopped", || home.events("ended").iter().any(|it| it["outcome"] == "stopped"));
    assert!(visitor.say(&home, "next").text.contains("so good"));
}

#[test]
fn a_message_outlives_a_kill_and_a_model_that_is_down() {
    let model = Model::start(hanging);
    let home = page::home(&model, "", "");
    let visitor = Visitor::of(&home);
    visitor.send(json!({ "id": "one", "text": "slowly" })).is(204);
    visitor.server.signal(Signal::KILL);
    model.script(|_| Answer::Error(401, "no key"));
    let visitor = Visitor::of(&home);
    assert!(visitor.read(&mut visitor.events(), Some("waits for a model")).contains("Your message is kept"));
    model.script(usual);
    assert_eq!(visitor.say(&home, "again").texts(".line.model .words"), ["Echo: slowly", "Echo: again"]);
}

#[test]
fn a_question_has_buttons_until_it_is_answered() {
    let model = Model::start(obedient);
    let home = page::home(&model, "", "tools: { policy: { write: ask } }");
    let visitor = Visitor::of(&home);
    let asked = visitor.say(&home, &order("write_file", json!({ "path": "files/a.txt", "content": "a" })));
    assert_eq!(asked.texts(".question button"), ["Yes", "No"]);
    assert!(home.files("files").is_empty());
    let answered = visitor.say(&home, &asked.attribute(".question button", "data-says"));
    assert!(answered.texts(".question button").is_empty() && answered.texts(".owner .words")[1] == "Yes");
    assert_eq!(home.read("files/a.txt"), "a");
}

#[test]
fn an_attachment_is_outside_content() {
    let model = Model::start(usual);
    let home = page::home(&model, "", "");
    let visitor = Visitor::of(&home);
    let files = json!([{ "name": "lease.txt", "data": "data:text/plain;base64,UmVudCBpcyA5MDA=" }]);
    visitor.send(json!({ "id": "one", "text": "", "files": files })).is(204);
    eventually("it was answered", || home.events("assistant").iter().any(|it| it["outside"] == true));
    assert!(model.last("chat").last().contains("Rent is 900"));
}

#[test]
fn reminders_come_to_an_open_chat_only_for_want_of_a_phone() {
    let (model, telegram) = (Model::start(usual), telegram::Telegram::start());
    let due = "---\nat: 2020-01-01T09:00\n---\nFeed the cat";
    for has_gateway in [false, true] {
        let home = page::home(&model, "", "");
        let (_gateway, visitor) = (has_gateway.then(|| home.gateway()), Visitor::of(&home));
        home.write_old("reminders/Cat.md", due);
        visitor.read(&mut visitor.events(), Some("Feed the cat"));
        assert!(!home.run(&["agent", "-m", "/status"]).ok().err.contains("Feed the cat"));
    }
    let home = page::home(&model, "", "channels:\n");
    home.reconfigure("channels:\n", &format!("channels:\n{}", telegram.section(&home)));
    let (_gateway, visitor) = (home.gateway(), Visitor::of(&home));
    telegram.say("hi");
    telegram.expect("Echo: hi");
    let _watching = visitor.events();
    visitor.say(&home, "hello");
    home.write_old("reminders/Cat.md", due);
    telegram.expect("Feed the cat");
    assert!(!visitor.get("/").text.contains("Feed the cat"));
}

#[test]
fn a_long_session_is_shown_a_stretch_at_a_time() {
    let model = Model::start(usual);
    let home = page::home(&model, "", "");
    let line = |at: usize| {
        let text = format!("Number {at}. {}", "<&> ".repeat(if at == 150 { 50_000 } else { 200 }));
        json!({ "id": format!("m{at}"), "session": "s", "time": "2023-05-08T13:56:02Z", "role": "user", "text": text })
            .to_string()
    };
    std::fs::write(home.path().join("chat.jsonl"), (0..200).map(line).collect::<Vec<_>>().join("\n")).unwrap();
    home.run(&["import", "jsonl", home.path().join("chat.jsonl").to_str().unwrap()]).ok();
    let visitor = Visitor::of(&home);
    let (start, mut lines) = (visitor.get("/sessions").attribute("a.row", "href"), 0);
    let mut stretch = visitor.get(&start);
    loop {
        assert!(stretch.text.len() < 100_000);
        lines += stretch.texts("article").len();
        if stretch.texts("#later").is_empty() {
            break;
        }
        stretch = visitor.get(&stretch.attribute("#later a", "href"));
    }
    assert_eq!(lines, 200);
    let found = visitor.get(&format!("{start}&at=m150"));
    assert!(found.texts("#found")[0].contains("Number 150."));
    assert!(visitor.get(&found.attribute("#found a", "href")).text.len() > 200_000);
}
