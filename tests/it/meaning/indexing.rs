//! How passages get their vectors, and lose them.

use rustix::process::Signal;

use super::*;

fn many(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("Parcel number{number} went out.")).collect()
}

fn vector_bytes(home: &Home) -> u64 {
    home.path()
        .join("cache/vectors")
        .read_dir()
        .unwrap()
        .filter_map(|file| Some(file.ok()?.metadata().ok()?.len()))
        .sum()
}

#[test]
fn a_gateway_indexes_in_the_background_and_goes_on_after_a_kill() {
    let (model, provider, notes) = (Model::start(usual), Provider::start(), many(250));
    let home = provider.home(&model, &["embed"], &Vec::from_iter(notes.iter().map(String::as_str)));
    provider.state().hangs_after = Some(100);
    let gateway = home.gateway();
    eventually("some were indexed", || coverage(&home)["indexed"] == 64);
    assert!(gateway.err().contains("Indexing 250 passages") && status_line(&home).contains("64 of 250"));
    gateway.signal(Signal::KILL);
    // As if the kill had come in the middle of a row.
    let file = home.path().join("cache/vectors").read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::write(&file, [std::fs::read(&file).unwrap(), vec![7; 100]].concat()).unwrap();

    provider.state().hangs_after = None;
    let _gateway = home.gateway();
    eventually("all were indexed", || coverage(&home)["indexed"] == 250);
    assert_eq!(provider.times_embedded("Parcel"), 250);
    home.write("memory/facts/Late.md", THINNER);
    eventually("a new note was indexed", || coverage(&home)["indexed"] == 251);
    assert!(found(&home, "mum ibuprofen")[0].contains(THINNER));
}

fn status_line(home: &Home) -> String {
    home.run(&["status"]).ok().out.lines().find(|line| line.starts_with("Recall by meaning")).unwrap().into()
}

#[test]
fn keywords_find_what_has_no_vector_yet() {
    let (model, provider, notes) = (Model::start(usual), Provider::start(), many(250));
    let home = provider.home(&model, &["embed"], &NOTES);
    home.run(&["memory", "reindex"]).ok();
    notes
        .iter()
        .zip(0..)
        .for_each(|(note, at)| home.write(&format!("memory/facts/{at}p.md"), format!("---\nid: p{at}\n---\n{note}")));
    assert_eq!(recalled(&home, "what of number217?")[0], notes[217]);
    assert_eq!(provider.times_embedded("Parcel"), 0);
    assert!(doctor(&home).contains("warning 4 of 254 passages indexed"));
}

#[test]
fn reindex_embeds_only_what_changed_unless_the_model_did() {
    let (model, provider) = (Model::start(usual), Provider::start());
    let home = provider.home(&model, &["embed"], &NOTES);
    provider.state().most_at_once = Some(3);
    home.run(&["memory", "reindex"]).ok();
    assert_eq!(coverage(&home), json!({"passages": 4, "indexed": 4}));
    home.write("memory/facts/3.md", "---\nid: n3\n---\nThe boiler was replaced.");
    home.run(&["memory", "reindex"]).ok();
    assert_eq!([provider.times_embedded("madre"), provider.times_embedded("boiler")], [1, 2]);
    provider.state().salt = 1;
    home.run(&["memory", "reindex"]).ok();
    assert_eq!(provider.times_embedded("madre"), 2);
    assert_eq!(found(&home, "ibuprofen"), [THINNER]);
}

#[test]
fn a_damaged_or_deleted_cache_is_made_again() {
    let (model, provider) = (Model::start(usual), Provider::start());
    let home = provider.home(&model, &["embed"], &NOTES);
    assert_eq!(found(&home, "ibuprofen"), [THINNER]);
    let file = home.path().join("cache/vectors").read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::write(file, "not vectors at all").unwrap();
    assert_eq!(found(&home, "ibuprofen"), [THINNER]);
    std::fs::remove_dir_all(home.path().join("cache")).unwrap();
    assert_eq!(found(&home, "ibuprofen"), [THINNER]);
}

#[test]
fn forgetting_takes_the_vector_and_leaves_the_others() {
    let (model, provider) = (Model::start(usual), Provider::start());
    let [home, without] = [&NOTES[..], &NOTES[1..]].map(|notes| provider.home(&model, &["embed"], notes));
    [&home, &without].into_iter().for_each(|home| drop(home.run(&["memory", "reindex"]).ok()));
    // It goes whether or not the model is still in use.
    home.reconfigure("sense/embed", "off");
    home.run(&["memory", "forget", THINNER, "--yes"]).ok();
    assert_eq!(vector_bytes(&home), vector_bytes(&without));
    home.reconfigure("embed: off", "embed: sense/embed");
    assert_eq!(found(&home, "mum ibuprofen"), [""; 0]);
    assert_eq!((found(&home, "Nutella").len(), provider.times_embedded("hazelnuts")), (1, 2));
}

#[test]
fn ollama_embeds_too() {
    let (model, provider) = (Model::start(usual), Provider::start());
    let home = provider.home(&model, &["embed"], &NOTES);
    home.reconfigure("sense: { kind: openai", "sense: { kind: ollama");
    assert_eq!(found(&home, "ibuprofen"), [THINNER]);
}

#[test]
fn a_text_that_the_model_refuses_is_left_to_keywords_and_holds_up_no_other() {
    let (model, provider) = (Model::start(usual), Provider::start());
    let home = provider.home(&model, &["embed"], &[NOTES[0], "The gutter is unspeakable.", NOTES[1]]);
    home.run(&["memory", "reindex"]).ok();
    assert_eq!(coverage(&home), json!({"passages": 3, "indexed": 3}));
    assert_eq!(found(&home, "ibuprofen"), [THINNER]);
    assert_eq!(recalled(&home, "how is the gutter?"), ["The gutter is unspeakable."]);
}

#[test]
fn what_the_owner_excludes_meanwhile_is_neither_sent_nor_kept() {
    let (model, provider, vault) = (Model::start(usual), Provider::start(), tempfile::tempdir().unwrap());
    let home = provider.home(&model, &["embed"], &[]);
    home.reconfigure("jobs:", &format!("vault: {}\njobs:", vault.path().display()));
    [".obsidian", "Private"].iter().for_each(|folder| std::fs::create_dir(vault.path().join(folder)).unwrap());
    for (note, at) in many(300).iter().zip(0..) {
        std::fs::write(vault.path().join(format!("Private/{at}.md")), note).unwrap();
    }
    provider.state().is_held = true;
    let _gateway = home.gateway();
    eventually("a batch was sent", || provider.times_embedded("Parcel") > 0);
    std::fs::write(vault.path().join(".obsidian/app.json"), r#"{"userIgnoreFilters": ["Private/"]}"#).unwrap();
    eventually("they were left out", || coverage(&home)["passages"] == 0);
    provider.state().is_held = false;
    // What is left is the start of the file, for vectors of 256 numbers.
    let is_bare = || home.path().join("cache/vectors").exists() && vector_bytes(&home) == 12 + 4 * 256;
    eventually("the batch was answered, and no vector kept", is_bare);
    home.run(&["memory", "reindex"]).ok();
    assert_eq!(provider.times_embedded("Parcel"), 16);
}
