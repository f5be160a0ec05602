//! A throwaway `CRAB_HOME`, and the real binary run in it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{Model, eventually};

pub struct Home {
    folder: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Output {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().out).unwrap()
    }
}

impl Home {
    pub fn with_config(yaml: &str) -> Self {
        let home = Self { folder: tempfile::tempdir().unwrap() };
        home.configure(yaml);
        crab_store::config::Home::open(home.path()).unwrap();
        home
    }

    /// Each job goes to a model named after it. `more` is added to the configuration.
    pub fn new(model: &Model, more: &str) -> Self {
        let jobs = ["chat", "journal", "distill", "reflect", "compact", "heartbeat", "subagent"]
            .map(|job| format!("  {job}: test/{job}\n"))
            .concat();
        Self::with_config(&format!(
            "timezone: Europe/Lisbon\nproviders:\n  test: {{ kind: openai, url: \"{}\" }}\njobs:\n{jobs}{more}",
            model.url
        ))
    }

    pub fn configure(&self, yaml: &str) {
        std::fs::write(self.path().join("config.yaml"), yaml).unwrap();
    }

    pub fn reconfigure(&self, from: &str, to: &str) {
        let yaml = std::fs::read_to_string(self.path().join("config.yaml")).unwrap();
        assert!(yaml.contains(from));
        self.configure(&yaml.replace(from, to));
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn workspace(&self) -> PathBuf {
        self.path().join("workspace")
    }

    /// No key, proxy or default address of the machine reaches it.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command =
            Command::new(std::env::var_os("CRAB_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_crab").into()));
        command
            .args(args)
            .env_clear()
            .env("CRAB_HOME", self.path())
            .env("HOME", self.path())
            .env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}/bus", self.path().display()))
            .env("HF_ENDPOINT", "http://127.0.0.1:1");
        command.stdin(Stdio::null());
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.start(args).wait()
    }

    #[track_caller]
    pub fn say(&self, text: &str) -> String {
        self.run(&["agent", "-m", text]).ok().out.trim_end().to_owned()
    }

    /// Has an [`obedient`](super::obedient) model make one call. Returns its result, or the question for approval.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> String {
        self.say(&super::order(tool, arguments)).trim_start_matches("Saw: ").into()
    }

    /// A whole session, through a pipe.
    pub fn chat(&self, lines: &str) -> Output {
        let mut running = self.start(&["agent"]);
        running.type_in(lines);
        running.wait()
    }

    pub fn start(&self, args: &[&str]) -> Running {
        Running::start(self.command(args))
    }

    /// The hub's address and cache are this machine's, as they would be for a user.
    pub fn start_with_hub(&self, args: &[&str]) -> Running {
        let mut command = Command::new(self.command(&[]).get_program());
        command.args(args).env("CRAB_HOME", self.path());
        Running::start(command)
    }

    pub fn gateway(&self) -> Running {
        let gateway = self.start(&["gateway"]);
        eventually("the gateway served", || gateway.err().contains("serving"));
        gateway
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.workspace().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Puts a whole file in place that was last saved long ago.
    pub fn write_old(&self, path: &str, content: &str) {
        self.write("draft", content);
        let (draft, path) = (self.workspace().join("draft"), self.workspace().join(path));
        std::fs::File::open(&draft)
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_hours(24))
            .unwrap();
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::rename(draft, path).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.workspace().join(path)).unwrap()
    }

    /// The files under a folder of the workspace, relative to the workspace and sorted.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let files = walkdir::WalkDir::new(self.workspace().join(folder)).sort_by_file_name().into_iter().flatten();
        let files =
            files.filter(|entry| entry.file_type().is_file() && !entry.file_name().to_string_lossy().starts_with('.'));
        files.map(|entry| entry.path().strip_prefix(self.workspace()).unwrap().display().to_string()).collect()
    }

    /// The text of all files under a folder of the workspace.
    pub fn text_of(&self, folder: &str) -> String {
        loop {
            let files = self.files(folder);
            let text =
                files.iter().filter_map(|path| std::fs::read_to_string(self.workspace().join(path)).ok()).collect();
            // A log that was shelved meanwhile has been missed.
            if files == self.files(folder) {
                return text;
            }
        }
    }

    /// Every session's log lines of one type.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let text = self.text_of("sessions");
        text.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|line| line["type"] == kind)
            .collect()
    }

    /// The files anywhere in the home whose bytes hold `phrase`.
    pub fn places_holding(&self, phrase: &str) -> Vec<PathBuf> {
        let files =
            walkdir::WalkDir::new(self.path()).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let holds = |path: &PathBuf| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(phrase);
        files.map(|entry| entry.into_path()).filter(holds).collect()
    }

    /// A new home with this one's configuration and a copy of its workspace.
    pub fn copy(&self) -> Self {
        let copy = Self::with_config(&std::fs::read_to_string(self.path().join("config.yaml")).unwrap());
        self.files("").iter().for_each(|path| copy.write(path, std::fs::read(self.workspace().join(path)).unwrap()));
        copy
    }
}

/// A failure that is rare can only be understood from its logs.
impl Drop for Home {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!("The home is kept in {}.", self.path().display());
        }
    }
}

/// A process, which is killed if the test ends first.
pub struct Running {
    child: Child,
    out: tempfile::NamedTempFile,
    err: tempfile::NamedTempFile,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let (out, err) = (tempfile::NamedTempFile::new().unwrap(), tempfile::NamedTempFile::new().unwrap());
        let child =
            command.stdin(Stdio::piped()).stdout(out.reopen().unwrap()).stderr(err.reopen().unwrap()).spawn().unwrap();
        Self { child, out, err }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn type_in(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn out(&self) -> String {
        std::fs::read_to_string(self.out.path()).unwrap()
    }

    pub fn err(&self) -> String {
        std::fs::read_to_string(self.err.path()).unwrap()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Closes its input, and waits for it to end.
    pub fn wait(mut self) -> Output {
        let code = self.child.wait().unwrap().code();
        Output { code, out: self.out(), err: self.err() }
    }

    pub fn signal(self, signal: Signal) -> Output {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
