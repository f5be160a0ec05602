//! The owner's Obsidian vault as memory.

mod agreeing;
mod changing;
mod learning;
mod reading;

use std::path::PathBuf;

use serde_json::Value;

use crate::support::*;

/// A home whose workspace is `crab/` in a vault.
struct Owner {
    home: Home,
    model: Model,
    root: PathBuf,
    _folder: tempfile::TempDir,
}

impl Owner {
    fn with(files: &[(&str, &str)]) -> Self {
        Self::configured("workspace: VAULT/crab\n", files)
    }

    fn configured(yaml: &str, files: &[(&str, &str)]) -> Self {
        let (folder, model) = (tempfile::tempdir().unwrap(), Model::start(obedient));
        let root = folder.path().canonicalize().unwrap().join("My notes");
        let home = Home::new(&model, &yaml.replace("VAULT", root.to_str().unwrap()));
        let owner = Self { home, model, root, _folder: folder };
        owner.write(".obsidian/app.json", "{}");
        files.iter().for_each(|(path, text)| owner.write(path, text));
        owner
    }

    fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
        std::fs::write(self.root.join(path), text).unwrap();
    }

    #[track_caller]
    fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.root.join(path)).unwrap()
    }

    fn hits(&self, query: &str) -> Vec<Value> {
        let mut hits = self.home.run(&["memory", "search", query, "--json", "--limit", "50"]).json();
        hits.as_array_mut().unwrap().extract_if(.., |hit| hit["kind"] != "message").collect()
    }

    /// The names of the notes that a search finds, sorted.
    fn found(&self, query: &str) -> Vec<String> {
        let names = self.hits(query).into_iter().map(|hit| hit["id"].as_str().unwrap().to_owned());
        names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    fn out(&self, args: &[&str]) -> String {
        self.home.run(args).out
    }
}

#[track_caller]
fn assert_has(text: &str, phrase: &str) {
    assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
}
