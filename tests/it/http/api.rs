//! crab as a model for other programs.

use serde_json::{Value, json};

use crate::support::page::{self, *};
use crate::support::*;

/// The texts are the user's and the assistant's by turns, and an empty one is left out.
fn history(texts: &[&str]) -> Value {
    let turns = texts.iter().zip(["user", "assistant"].iter().cycle()).filter(|(text, _)| !text.is_empty());
    let system = json!({ "role": "system", "content": "You are an app's assistant." });
    let messages = [system].into_iter().chain(turns.map(|(text, role)| json!({ "role": role, "content": text })));
    json!({ "model": "crab", "messages": messages.collect::<Vec<_>>() })
}

fn answer(visitor: &Visitor, texts: &[&str]) -> String {
    visitor.complete(history(texts)).is(200).json()["choices"][0]["message"]["content"].as_str().unwrap().into()
}

fn streamed(visitor: &Visitor, text: &str) -> Vec<String> {
    let mut request = history(&[text]);
    request["stream"] = true.into();
    let body = visitor.complete(request).is(200).text;
    let chunks = body.strip_suffix("data: [DONE]\n\n").unwrap().lines().filter_map(|line| line.strip_prefix("data: "));
    chunks
        .filter_map(|it| Some(it.parse::<Value>().unwrap()["choices"][0]["delta"]["content"].as_str()?.into()))
        .collect()
}

fn logged(home: &Home) -> Vec<String> {
    home.events("message").iter().map(|it| it["text"].as_str().unwrap().into()).collect()
}

#[test]
fn a_history_that_is_sent_again_makes_no_doubles() {
    let model = Model::start(|asked| if asked.job == "chat" { Answer::text("ok") } else { usual(asked) });
    let home = page::home(&model, "", "");
    home.run(&["memory", "add", "Ana is allergic to peanuts"]).ok();
    let (_gateway, visitor) = (home.gateway(), Visitor::of(&home));
    answer(&visitor, &["What can Ana not eat?"]);
    assert!(model.last("chat").last().contains("allergic to peanuts") && !model.last("chat").raw.contains("app's"));
    let mut texts = vec!["What can Ana not eat?", "ok", "my password is hunter2!x"];
    assert_eq!(answer(&visitor, &texts), answer(&visitor, &texts));
    // The same words, said anew.
    for _ in 0..3 {
        texts.extend(["ok", "continue"]);
        answer(&visitor, &texts);
    }
    answer(&visitor, &["time?"]);
    answer(&visitor, &["time?"]);
    let retry = [("authorization", &*format!("Bearer {TOKEN}")), ("x-stainless-retry-count", "1")];
    visitor.bare("POST", "/v1/chat/completions", &retry, history(&["time?"]).to_string()).is(200);
    assert_eq!(
        logged(&home)[1..],
        ["my password is [secret removed]", "continue", "continue", "continue", "time?", "time?"]
    );
    assert_eq!(model.asked("chat").len(), 7);

    // A thread goes on after its session has been learned.
    let texts = ["time?", "ok", "thanks"];
    answer(&visitor, &texts);
    home.run(&["learn"]).ok();
    answer(&visitor, &texts);
    assert_eq!(logged(&home).len(), 8);
}

#[test]
fn a_message_that_found_no_model_is_kept_once() {
    let model = Model::start(|_| Answer::Error(401, "no key"));
    let home = page::home(&model, "", "");
    let visitor = Visitor::of(&home);
    for _ in 0..2 {
        assert!(
            visitor.complete(history(&["one"])).is(503).json()["error"]["message"]
                .as_str()
                .unwrap()
                .contains("is kept")
        );
    }
    model.script(usual);
    assert_eq!(answer(&visitor, &["one", "", "two"]), "Echo: two");
    assert_eq!(answer(&visitor, &["one", "", "two"]), "Echo: two");
    assert_eq!(answer(&visitor, &["one", "", "two", "Echo: two", "three", "", "four"]), "Echo: three\n\nfour");
    assert_eq!(logged(&home), ["one", "two", "three\n\nfour"]);
}

#[test]
fn a_stream_has_the_words_as_they_come_and_then_the_receipts() {
    let model = Model::start(usual);
    let home = page::home(&model, "", "tools: { policy: { write: ask } }");
    let visitor = Visitor::of(&home);
    let chunks = streamed(&visitor, "one two three");
    assert!(chunks.len() > 3 && chunks.concat() == "Echo: one two three", "{chunks:?}");
    assert!(streamed(&visitor, "/help").concat().contains("/remember"));
    model.script(obedient);
    assert!(
        streamed(&visitor, &order("checklist", json!({ "name": "Shopping", "add": ["milk"] })))
            .concat()
            .starts_with("May I")
    );
    assert!(streamed(&visitor, "yes").concat().contains("Added to Shopping: milk"));
}

#[test]
fn files_come_as_data_and_no_address_is_fetched() {
    let (model, site) = (Model::start(usual), site::Site::start());
    let home = page::home(&model, "", "");
    let visitor = Visitor::of(&home);
    let content = json!([
        { "type": "text", "text": "look" },
        { "type": "file", "file": { "filename": "lease.txt", "file_data": "data:text/plain;base64,UmVudCBpcyA5MDA=" } },
        { "type": "image_url", "image_url": { "url": site.put("/p.png", "image/png", "p") } },
    ]);
    let got =
        visitor.complete(json!({ "messages": [{ "role": "user", "content": content }], "user": "../kitchen" })).is(200);
    assert!(got.text.contains("I do not fetch those") && site.asked().is_empty());
    assert!(
        model.last("chat").last().contains("Rent is 900") && home.text_of("sessions").contains("\"chat\":\"-kitchen\"")
    );
}

#[test]
fn a_request_that_makes_no_sense_is_refused_in_openais_form() {
    let model = Model::start(usual);
    let home = page::home(&model, "", "");
    let visitor = Visitor::of(&home);
    let cases = [
        (json!([]), 400, "no chat request"),
        (json!({ "messages": [] }), 400, "must be the user's"),
        (history(&["a", "b"]), 400, "must be the user's"),
        (history(&[" "]), 400, "empty"),
        (json!({ "model": "gpt-5", "messages": [] }), 404, "The only one is `crab`"),
    ];
    for (request, status, cause) in cases {
        assert!(visitor.complete(request).is(status).json()["error"]["message"].as_str().unwrap().contains(cause));
    }
    assert!(home.files("sessions").is_empty());
}

#[test]
fn a_yes_in_one_chat_approves_nothing_in_another() {
    let model = Model::start(obedient);
    let home = page::home(&model, "", "tools: { policy: { write: ask } }");
    let (visitor, request) = (Visitor::of(&home), order("checklist", json!({ "name": "Shopping", "add": ["milk"] })));
    assert!(answer(&visitor, &[&request]).starts_with("May I"));
    answer(&visitor, &["Is Paris in France?", "It is. Shall I go on?", "yes"]);
    assert!(home.files("lists").is_empty());
    answer(&visitor, &["/new"]);
    let question = answer(&visitor, &[&request]);
    assert!(answer(&visitor, &[&request, &question, "yes"]).contains("Added to Shopping: milk"));
}

#[test]
fn only_the_very_same_request_is_a_repeat() {
    let model = Model::start(usual);
    let home = page::home(&model, "", "");
    let visitor = Visitor::of(&home);
    answer(&visitor, &["hi"]);
    for data in ["QUFB", "QUFB", "QkJC"] {
        let mut request = history(&["hi", "Echo: hi", "read"]);
        let file = json!({ "filename": "a.txt", "file_data": format!("data:text/plain;base64,{data}") });
        request["messages"][3]["content"] = json!([{ "type": "text", "text": "read" }, { "file": file }]);
        visitor.complete(request).is(200);
    }
    answer(&visitor, &["one"]);
    let texts = ["one", "Echo: one", "Delete it.\n\nThanks"];
    answer(&visitor, &texts);
    answer(&visitor, &["from another chat"]);
    answer(&visitor, &texts);
    answer(&visitor, &["one", "Echo: one", "Thanks"]);
    assert_eq!(logged(&home), ["hi", "read", "read", "one", "Delete it.\n\nThanks", "from another chat", "Thanks"]);

    model.script(|_| Answer::text(""));
    visitor.complete(history(&["Thanks", "Echo: Thanks", "again"])).is(422);
    model.script(usual);
    assert!(answer(&visitor, &["Thanks", "Echo: Thanks", "again"]).ends_with("again"));
}
