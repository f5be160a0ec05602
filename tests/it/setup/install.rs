//! `install.sh` and `scripts/release.sh`. What they compile here is a crate of a few lines that is also called crab.

use std::path::PathBuf;
use std::process::Command;

use sha2::{Digest, Sha256};

use super::*;
use crate::support::Running;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

struct User(tempfile::TempDir);

impl User {
    fn new() -> Self {
        let user = Self(tempfile::Builder::new().prefix("a user").tempdir().unwrap());
        stand_in_for_systemctl(&user.path("tools"));
        user
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> Command {
        let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
        let path = format!("{}:{toolchain}:{}", self.path("tools").display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command.args(args).current_dir(self.0.path()).env_clear().env("HOME", self.0.path()).env("PATH", path);
        command
    }

    #[track_caller]
    fn run(&self, program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> String {
        Running::start(self.command(program, args)).wait().ok().out
    }

    #[track_caller]
    fn install(&self, args: &[&str], code: i32) -> String {
        Running::start(self.command(format!("{ROOT}/install.sh"), args)).wait().exits(code).err
    }

    fn installed(&self) -> String {
        self.run(self.path(".local/bin/crab"), &["--version"])
    }

    /// A checkout in `source/`, whose program prints `crab` and `mark`.
    fn check_out(&self, mark: &str, rust: &str) {
        let package = |name| {
            format!(
                "[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\nrust-version = \"{rust}\"\n"
            )
        };
        let library = "[workspace]\n[dependencies]\ncrab-part = { version = \"0.1.0\", path = \"part\" }\n";
        let locked = |name| format!("\n[[package]]\nname = \"{name}\"\nversion = \"0.1.0\"\n");
        for (file, text) in [
            ("Cargo.toml", package("crab") + library),
            (
                "Cargo.lock",
                format!("version = 4\n{}dependencies = [\n \"crab-part\",\n]\n{}", locked("crab"), locked("crab-part")),
            ),
            ("src/main.rs", "fn main() { println!(\"crab {}\", crab_part::MARK) }".into()),
            ("part/Cargo.toml", package("crab-part")),
            ("part/src/lib.rs", format!("pub const MARK: &str = \"{mark}\";")),
        ] {
            let path = self.path("source").join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        std::fs::create_dir_all(self.path("source/scripts")).unwrap();
        for script in "install.sh scripts README.md config.example.yaml deny.toml docs prompts systemd".split(' ') {
            self.run("cp", &["-RT", &format!("{ROOT}/{script}"), &format!("source/{script}")]);
        }
    }
}

#[test]
fn each_kind_of_source_installs_over_the_last() {
    let user = User::new();
    user.check_out("checkout", "1.80");
    user.run(user.path("source/install.sh"), &[]);
    assert_eq!(user.installed(), "crab checkout\n");

    user.check_out("git", "1.80");
    user.run(
        "sh",
        &["-c", "cd source && git init -q && git add . && git -c user.name=a -c user.email=a@b.c commit -qm a"],
    );
    user.check_out("crate", "1.80");
    user.install(&[&format!("file://{}", user.path("source").display())], 0);
    assert_eq!(user.installed(), "crab git\n");

    // Its files are dated long before the last build.
    user.run(
        "cargo",
        &[
            "package",
            "--workspace",
            "--offline",
            "--no-verify",
            "--allow-dirty",
            "--manifest-path",
            "source/Cargo.toml",
        ],
    );
    let mut command = user.command(format!("{ROOT}/install.sh"), &["source/target/package/crab-0.1.0.crate"]);
    Running::start(command).wait().ok();
    assert_eq!(user.installed(), "crab crate\n");
    std::fs::remove_file(user.path("source/target/package/crab-part-0.1.0.crate")).unwrap();
    assert_says(
        &user.install(&["source/target/package/crab-0.1.0.crate"], 1),
        &["cannot read", "crab-part-0.1.0.crate"],
    );

    user.check_out("1.2.3", "1.80");
    let bill =
        "#!/bin/sh\necho \"{\\\"bom-ref\\\": \\\"path+file://$PWD\\\"}\" | sed 's/a user/a%20user/' >.sbom.json\n";
    std::fs::write(user.path("tools/cargo-cyclonedx"), bill).unwrap();
    chmod(&user.path("tools/cargo-cyclonedx"), 0o755);
    let releasing = user.command(user.path("source/scripts/release.sh"), &["dist", std::env::consts::ARCH, "vax"]);
    let released = Running::start(releasing).wait().exits(1);
    assert_says(&released.err, &["the release is not whole, since it has no archive for vax"]);
    let (archive, name) = (released.out.trim(), format!("crab-1.2.3-{}-linux", std::env::consts::ARCH));
    assert!(archive.ends_with(&format!("dist/{name}.tar.gz")), "{archive}");
    let without_rust = |script: &str, args: &[&str]| {
        let mut command = user.command(script, args);
        command.env("PATH", "/usr/bin:/bin").env("CC", "none");
        Running::start(command).wait()
    };
    without_rust(&format!("{ROOT}/install.sh"), &[&format!("dist/{name}.tar.gz")]).ok();
    assert_eq!(user.installed(), "crab 1.2.3\n");
    assert_eq!(read(user.path(".local/bin/.crab-update/source")).trim(), archive);
    user.run("tar", &["-xf", archive]);
    assert!(read(user.path(&name).join("NOTICES.txt")).starts_with("crab is built from"));
    assert_eq!(read(user.path(&name).join("sbom.cdx.json")), "{\"bom-ref\": \"path+file:///crab\"}\n");
    without_rust(user.path(&name).join("install.sh").to_str().unwrap(), &[]).ok();
    std::fs::write(archive, "cut short").unwrap();
    assert_says(&user.install(&[archive], 1), &["does not match its checksum"]);

    command = user.command(format!("{ROOT}/install.sh"), &["source", "--prefix", "opt"]);
    command.env("CARGO_TARGET_DIR", "elsewhere");
    assert_says(&Running::start(command).wait().ok().err, &["export PATH="]);
    assert!(user.path("elsewhere/release/crab").exists() && user.path("opt/bin/crab").exists());

    user.check_out("never", "1.999");
    assert_says(&user.install(&["source"], 1), &["needs Rust 1.999", "rustup update"]);
    user.check_out("\" does not compile", "1.80");
    assert_says(&user.install(&["source"], 1), &["the build failed"]);
    assert_eq!(user.installed(), "crab 1.2.3\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_released_binary_is_checked_installed_as_a_service_upgraded_and_removed() {
    let (user, binary) = (User::new(), env!("CARGO_BIN_EXE_crab"));
    std::os::unix::fs::symlink(binary, user.path("release")).unwrap();
    assert_says(&user.install(&["release"], 1), &["release.sha256"]);
    std::fs::write(user.path("release.sha256"), format!("{}  release\n", "0".repeat(64))).unwrap();
    assert_says(&user.install(&["release"], 1), &["does not match its checksum"]);
    assert_eq!(user.path(".local/bin").read_dir().unwrap().count(), 0);

    let sum = hex::encode(Sha256::digest(std::fs::read(binary).unwrap()));
    std::fs::write(user.path("release.sha256"), format!("{sum}  release\r\n")).unwrap();
    user.install(&["release", "--systemd-user", "--enable-service", "--start-service"], 0);
    let (unit, completions) =
        (user.path(".config/systemd/user/crab.service"), user.path(".local/share/bash-completion/completions/crab"));
    assert_says(&read(&unit), &["/.local/bin/crab\" gateway", "CRAB_HOME=%h/.crab\n"]);
    assert_says(&read(&completions), &["onboard"]);
    assert_says(&read(user.path(".local/share/man/man1/crab-update.1")), &["undo"]);
    user.run(user.path(".local/bin/crab"), &["memory", "add", "This stays"]);
    user.install(&["release"], 0);
    user.install(&["--uninstall"], 0);
    let calls = [
        "daemon-reload",
        "enable crab.service",
        "reset-failed crab.service",
        "restart crab.service",
        "try-restart crab.service",
        "stop crab.service",
        "daemon-reload",
    ];
    assert_eq!(read(user.path("tools/systemctl.log")), calls.map(|call| format!("--user {call}\n")).concat());
    assert!(!unit.exists() && !completions.exists() && !user.path(".local/bin/crab").exists());
    assert!([".local/bin", ".local/share/man/man1"].iter().all(|it| user.path(it).read_dir().unwrap().count() == 0));
    assert!(user.path(".crab/workspace/memory/facts/This stays.md").exists());
}

#[test]
fn every_missing_prerequisite_is_named_with_its_remedy() {
    let user = User::new();
    let mut command = user.command(format!("{ROOT}/install.sh"), &["file:///nowhere/crab.git", "--systemd-user"]);
    command.env("PATH", "/nowhere");
    let said = Running::start(command).wait().exits(1).err;
    assert_says(
        &said,
        &["git: install the package git", "cargo: install Rust", "cc: install a C compiler", "no systemd"],
    );
    assert_says(&user.install(&["nowhere"], 1), &["is not a checkout"]);
    user.install(&["--sytsemd"], 2);
}
