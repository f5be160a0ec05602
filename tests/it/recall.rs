//! What a search finds, and what a turn is shown.

use std::collections::HashSet;
use std::path::PathBuf;

use crab_recall::{Hit, Index, Query, Recall, message_key};
use crab_store::clock::Clock;
use crab_store::session::{Conversation, Event, Incoming, Log, Said};
use crab_store::workspace::Workspace;
use jiff::{civil::date, tz::TimeZone};
use proptest::prelude::*;
use serde_json::json;

use crate::support::{Answer, Home, Model, usual};

/// A workspace and its index, on Wednesday 2026-06-10.
pub struct Memory {
    pub workspace: Workspace,
    pub clock: Clock,
    pub index: Index,
    pub cache: PathBuf,
    _folder: tempfile::TempDir,
}

impl Memory {
    pub fn with(notes: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (workspace, cache) =
            (Workspace::open(&folder.path().join("w"), "home").unwrap(), folder.path().join("cache"));
        let clock = Clock::manual("2026-06-10T12:00:00Z".parse().unwrap(), TimeZone::UTC);
        let memory =
            Self { index: Index::open(&workspace, &cache, &clock).unwrap(), workspace, clock, cache, _folder: folder };
        notes.iter().for_each(|(path, text)| memory.write(path, text));
        memory
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.workspace.path(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    /// A session on a day. A line is `owner: …`, `crab: …`, `outside: …` or `Name: …`, and its id is its number.
    pub fn talk(&self, day: &str, lines: &[&str]) -> Log {
        let mut log = Log::new(&self.workspace, Conversation::terminal(), &self.clock);
        let events = lines.iter().zip(0..).map(|(line, number)| {
            let (who, text) = line.split_once(": ").unwrap();
            let (id, text) = (format!("{number}"), text.to_owned());
            match who {
                "crab" | "outside" => Event::Assistant(Said { id, text, outside: who == "outside", ..Said::default() }),
                _ => Event::Message(Incoming {
                    id,
                    text,
                    name: (who != "owner").then(|| who.into()),
                    ..Incoming::default()
                }),
            }
        });
        log.append(format!("{day}T10:00:00Z").parse().unwrap(), events).unwrap();
        log
    }

    fn current(&self) -> &Index {
        self.index.refresh(&|_, _| {}).unwrap();
        &self.index
    }

    fn query(&self, query: Query) -> Vec<String> {
        texts(self.current().search(&query).unwrap())
    }

    pub fn search(&self, text: &str) -> Vec<String> {
        self.query(Query { text: text.into(), ..Query::default() })
    }

    fn turn(&self, text: &str, earlier: &[&str], exclude: &[String], budget: usize) -> Vec<Hit> {
        let exclude = HashSet::from_iter(exclude.iter().cloned());
        self.current()
            .recall(&Recall { text, earlier: earlier.to_vec(), exclude: &exclude, budget }, &Default::default())
            .unwrap()
    }

    fn recall(&self, text: &str) -> Vec<String> {
        texts(self.turn(text, &[], &[], 1000))
    }
}

fn texts(hits: Vec<Hit>) -> Vec<String> {
    hits.into_iter().map(|hit| hit.text).collect()
}

/// A note for each sentence.
fn facts(sentences: &[&str]) -> Memory {
    let memory = Memory::with(&[]);
    for (number, sentence) in sentences.iter().enumerate() {
        memory.write(&format!("memory/facts/{number}.md"), &format!("---\nid: n{number}\n---\n{sentence}"));
    }
    memory
}

#[test]
fn one_workspace_is_searched_in_any_language_and_spelling() {
    let cases = [
        ("SETUBAL", "We live in Setúbal"),
        ("allergies", "Ana has a nut allergy"),
        ("strasse", "Ich wohne in der Langen Straße"),
        ("Häuser", "Das Haus ist alt"),
        ("¿dónde están las canciones?", "Mi canción está en el disco"),
        ("informacao", "Não tenho essa informação"),
        ("ecoles", "Il va à l'école"),
        ("Какие у меня собаки?", "Мою собаку зовут Рекс"),
        ("елка", "Ёлку купили"),
        ("我妹妹对什么过敏？", "妹妹对花生过敏"),
        ("猫", "我养了一只猫"),
        ("好きな食べ物は何ですか", "私の好きな食べ物はラーメンです"),
        ("커피가 뭐야?", "나는 커피를 좋아해요"),
        ("ｗｉｆｉ", "The wifi router is upstairs"),
        ("what did I buy?", "I bought a kayak"),
        ("mentorship", "Rui is my mentor"),
        ("pasport", "The passport is in the drawer"),
        ("passoprt", "The passport is in the drawer"),
        ("The Who", "We saw The Who"),
    ];
    let mut sentences = cases.map(|(_, sentence)| sentence).to_vec();
    sentences.dedup();
    let memory = facts(&sentences);
    for (query, sentence) in cases {
        assert_eq!(memory.search(query).first().map(String::as_str), Some(sentence), "{query}");
        if query != "The Who" {
            assert_eq!(memory.recall(query).first().map(String::as_str), Some(sentence), "{query}");
        }
    }
    for greeting in
        ["hello", "Thanks!", "ok, sounds good", "how are you today?", "see you tomorrow", "danke", "你好", "привет"]
    {
        assert_eq!(memory.recall(greeting), [""; 0], "{greeting}");
    }
}

#[test]
fn no_character_in_a_query_is_syntax() {
    let memory = facts(&["The kayak is blue"]);
    let noise = "[-\"'*^:(){}%_\\\\?;\u{0}]{0,6}";
    proptest!(crate::support::seeded(60), |(before in noise, after in noise, any in "\\PC{0,30}")| {
        prop_assert_eq!(memory.search(&format!("NOT {before} kayak {after} AND {any}")), ["The kayak is blue"]);
    });
}

#[test]
fn my_son_is_found_through_his_note_or_through_a_plain_sentence() {
    let allergy = ("memory/facts/Allergy.md", "---\nid: n1\n---\nTomé cannot have peanuts.");
    let other = ("memory/facts/Bike.md", "Rui has a bike.");
    for link in [
        ("people/Tomé.md", "---\naliases: [my son]\n---\n"),
        ("people/Tomé Silva.md", "---\nrelation: son\n---\nSeven years old."),
        ("memory/facts/Son.md", "Tomé is the owner's son."),
        ("memory/facts/Son.md", "I took my little son Tomé swimming."),
    ] {
        let recalled = Memory::with(&[allergy, other, link]).recall("what snack should I pack for my son?");
        assert!(
            recalled.contains(&"Tomé cannot have peanuts.".into()) && recalled.len() == 2,
            "{link:?}: {recalled:?}"
        );
    }
    assert_eq!(Memory::with(&[allergy, other]).recall("what should I pack for my son?"), [""; 0]);
}

#[test]
fn cues_find_a_note_and_chores_do_not_fill_the_space() {
    let memory = Memory::with(&[("memory/facts/a.md", "---\nid: n1\ncues: [picnic]\n---\nAna cannot have peanuts.")]);
    for chore in
        ["Get milk", "Make the bed", "Call Rui", "Need stamps", "Fix the tap", "Pay rent", "Take out bins", "Iron"]
    {
        memory.write(&format!("memory/tasks/{chore}.md"), "---\ndue: 2026-06-12\n---\n");
    }
    let hits = memory.turn("I need to get things to take to the picnic", &[], &[], 1000);
    assert_eq!(hits[0].why, ["cues: picnic", "it is a note"]);
    assert_eq!(texts(hits), ["Ana cannot have peanuts."]);
    let task = memory.turn("rent", &[], &[], 1000).remove(0);
    assert!(task.line(&memory.clock).ends_with("task (open, due 2026-06-12) from the owner: Pay rent"));
}

#[test]
fn a_turn_shows_a_note_or_the_message_it_quotes_and_neither_twice() {
    let memory = Memory::with(&[]);
    let log = memory.talk("2026-06-01", &["owner: my sister Ana is allergic to peanuts", "crab: Noted."]);
    let question = "what is my sister allergic to?";
    let said = memory.turn(question, &[], &[], 250);
    let lines: Vec<String> = said.iter().map(|hit| hit.line(&memory.clock)).collect();
    assert_eq!(lines[0], "- 2026-06-01, the owner said: my sister Ana is allergic to peanuts");
    assert_eq!(
        texts(memory.turn(question, &[], &[message_key(log.id(), "0"), message_key(log.id(), "1")], 250)),
        [""; 0]
    );
    memory.write(
        "memory/facts/a.md",
        &format!("---\nid: n1\nsession: {}\nmessage: 0\n---\nAna is allergic to peanuts.", log.id()),
    );
    let noted = memory.turn(question, &[], &[], 250);
    assert_eq!(texts(noted.clone()), ["Ana is allergic to peanuts."]);
    assert_eq!(texts(memory.turn(question, &[], &[noted[0].key.clone()], 250)), [""; 0]);
}

#[test]
fn a_follow_up_leans_on_the_turns_before_and_a_new_subject_does_not() {
    let memory = facts(&["Ana's birthday is on 3 May.", "Rui's birthday is on 9 July.", "Ana works in Braga."]);
    let first = |text, earlier| texts(memory.turn(text, &[earlier, "I see."], &[], 500)).into_iter().next();
    assert_eq!(first("and her birthday?", "I am visiting Ana").unwrap(), "Ana's birthday is on 3 May.");
    assert_eq!(first("and his birthday?", "I am visiting Rui").unwrap(), "Rui's birthday is on 9 July.");
    assert_eq!(first("who is he?", "I am visiting Rui").unwrap(), "Rui's birthday is on 9 July.");
    assert_eq!(first("thanks, that is all", "I am visiting Ana"), None);
    assert_eq!(first("how tall is Everest?", "I am visiting Ana"), None);
}

#[test]
fn a_long_message_is_cut_to_its_best_passage_within_the_budget() {
    let memory = Memory::with(&[]);
    let padding = "The weather was dull and nothing moved. ".repeat(60);
    for number in 0..9 {
        memory.talk("2026-06-01", &[&format!("owner: {padding}The boiler code is 447{number}. {padding}")]);
    }
    let hits = memory.turn("boiler code?", &[], &[], 400);
    assert!(hits.len() >= 2 && hits.iter().all(|hit| hit.text.starts_with('…') && hit.text.contains("code is 447")));
    assert!(hits.iter().map(|hit| crab_store::text::tokens(&hit.line(&memory.clock))).sum::<usize>() <= 400);
}

#[test]
fn a_correction_outranks_what_it_replaced_except_as_of_before() {
    let memory = Memory::with(&[(
        "memory/facts/New.md",
        "---\nid: n2\ncreated: 2026-05-01\nsupersedes: \"[[Old]]\"\n---\nMoved to Porto.",
    )]);
    let log = memory.talk("2026-01-05", &["owner: I live in Lisbon"]);
    let old = format!(
        "---\nid: n1\nstatus: superseded\ncreated: 2026-01-05\nsession: {}\nmessage: 0\n---\nLives in Lisbon.",
        log.id()
    );
    memory.write("memory/facts/Old.md", &old);
    memory.write("memory/facts/Guess.md", "---\nstatus: proposed\ncreated: 2026-01-01\n---\nLives in Lisbon, maybe.");
    assert_eq!(memory.search("Lisbon"), ["Moved to Porto.", "I live in Lisbon"]);
    let lines: Vec<String> =
        memory.turn("where do I live?", &[], &[], 500).iter().map(|hit| hit.line(&memory.clock)).collect();
    assert_eq!(
        lines,
        [
            "- 2026-05-01, fact from the owner: Moved to Porto.",
            "- 2026-01-05, the owner said (since corrected): I live in Lisbon"
        ]
    );
    let as_of = |day| memory.query(Query { text: "Lisbon".into(), as_of: Some(day), ..Query::default() });
    assert_eq!(as_of(date(2026, 3, 1)), ["Lives in Lisbon.", "I live in Lisbon"]);
    assert_eq!(as_of(date(2026, 5, 1)), ["Moved to Porto.", "I live in Lisbon"]);
    assert_eq!(as_of(date(2026, 1, 4)), [""; 0]);
}

#[test]
fn outside_text_is_only_mentioned_to_a_turn_and_marked_in_a_search() {
    let memory = Memory::with(&[
        ("knowledge/Page.md", "---\norigin: outside\n---\nFerns like shade."),
        (
            "journal/2026-06-01.md",
            "## 10:00 Plants\n<!-- session: s outside -->\nRead about ferns.\n## 11:00 Lunch\nSoup.",
        ),
        ("memory/facts/Accepted.md", "---\nid: n1\norigin: outside\n---\nFerns need water."),
    ]);
    memory.talk("2026-06-01", &["outside: The page says ferns are toxic."]);
    let starts = Vec::from_iter(memory.recall("ferns").iter().map(|it| it.split('.').next().unwrap().to_owned()));
    assert_eq!(starts, ["a saved article about “ferns”", "Ferns need water", "a journal entry about “ferns”"]);
    let hits = memory.index.search(&Query { text: "ferns".into(), ..Query::default() }).unwrap();
    assert_eq!((hits.len(), hits.iter().filter(|hit| hit.outside).count()), (4, 3));
}

#[test]
fn the_speaker_the_date_and_the_question_before_decide_between_like_messages() {
    let memory = Memory::with(&[]);
    memory.talk("2026-03-14", &["Melanie: We cooked paella"]);
    memory.talk("2026-04-20", &["Rui: We cooked ramen"]);
    memory.talk("2026-06-10", &["Zoë: We cooked tacos yesterday"]);
    memory.talk(
        "2026-05-02",
        &["Rui: Where is the spare key?", "Rui: I looked all over", "Zoë: Under the blue flowerpot"],
    );
    memory.talk("2026-05-03", &["owner: Any novel for the train?", "crab: Try the novel Middlemarch."]);
    for (question, answer) in [
        ("what did Mel cook?", "paella"),
        ("what did Rui cook?", "ramen"),
        ("what was cooked in March?", "paella"),
        ("what was cooked in April 2026?", "ramen"),
        ("what was cooked last Tuesday?", "tacos"),
        ("what happened on 14 March?", "paella"),
        ("where does Zoë leave the spare key?", "flowerpot"),
        ("which novel did you recommend?", "Middlemarch"),
    ] {
        let recalled = memory.recall(question);
        assert!(recalled.first().is_some_and(|first| first.contains(answer)), "{question} {recalled:?}");
    }
}

#[test]
fn a_search_is_narrowed_by_kind_person_and_days() {
    let memory = Memory::with(&[
        ("people/Ana.md", "---\naliases: [my sister]\ncreated: 2026-01-01\n---\n"),
        ("memory/tasks/Buy Ana a gift.md", "---\ncreated: 2026-02-01\n---\n"),
        (
            "knowledge/Manual.md",
            &format!("---\ncreated: 2026-01-01\n---\n{}Wrap the gift last.", "Fold it flat. ".repeat(400)),
        ),
    ]);
    memory.talk("2026-04-01", &["owner: a gift for Rui"]);
    let gift = Query { text: "gift".into(), ..Query::default() };
    assert_eq!(memory.query(Query { person: Some("my sister".into()), ..gift.clone() }), ["Buy Ana a gift"]);
    assert_eq!(memory.query(Query { from: Some(date(2026, 3, 1)), ..gift.clone() }), ["a gift for Rui"]);
    assert_eq!(memory.query(Query { kinds: vec!["Tasks".into()], ..Query::default() }), ["Buy Ana a gift"]);
    let passages = memory.query(Query { kinds: vec!["knowledge".into()], ..gift.clone() });
    assert!(passages.len() == 1 && passages[0].ends_with("gift last.") && passages[0].len() < 1300);
    let refusal = memory.index.search(&Query { kinds: vec!["tweet".into()], ..gift }).unwrap_err();
    assert!(refusal.to_string().starts_with("`tweet` is not a kind"));
}

#[test]
fn the_model_searches_again_and_reads_around_a_result() {
    let model = Model::start(|asked| match asked.words() {
        "find the plumber" => {
            Answer::Call("search_memory", json!({ "query": "plumber", "kind": "message", "from": "" }))
        }
        result if asked.follows_tool() && !result.contains("0800") => {
            Answer::Call("search_memory", json!({ "around": result.lines().next().unwrap().rsplit(' ').next() }))
        }
        _ => usual(asked),
    });
    let home = Home::new(&model, "");
    home.chat("the plumber came\nring 0800 1234\n").ok();
    let reply = home.say("find the plumber");
    assert!(reply.contains("the owner said: ring 0800 1234") && !reply.contains("find the plumber"), "{reply}");
}

#[test]
fn a_year_of_birth_is_shown_only_if_it_was_given() {
    for (typed, shown) in [("2000-05-03", "3 May 2000."), ("05-03", "3 May."), ("1992-05-03", "3 May 1992.")] {
        let home = Home::with_config("");
        home.write("people/Ana.md", format!("---\nbirthday: {typed}\n---\n"));
        let found = home.run(&["memory", "search", "Ana"]).ok().out;
        assert!(found.contains(shown), "{found}");
    }
}
