//! Lays a release binary out so that a start pages little of it in. `docs/architecture.md` has the reason.

use std::{env, fs, path::PathBuf};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=hot-code.txt");
    let variable = |name: &str| env::var(name).unwrap_or_default();
    // A linker of the builder's own choice may not know these options.
    let has_usual_linker = variable("RUSTC_LINKER").is_empty() && !variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    let is_native_linux = ["HOST", "TARGET"].map(variable) == ["x86_64-unknown-linux-gnu"; 2];
    if variable("PROFILE") != "release" || !is_native_linux || !has_usual_linker {
        return Ok(());
    }
    let list = fs::read_to_string("hot-code.txt")?;
    let groups = list.split("\n\n").map(|group| {
        let names = group.lines().filter(|line| !line.starts_with('#'));
        format!("*(\n{})\n", names.map(|name| format!(".text.{name}\n")).collect::<String>())
    });
    let groups: String = groups.collect();
    let script = PathBuf::from(variable("OUT_DIR")).join("hot-code.ld");
    fs::write(&script, format!("SECTIONS {{ .text.hot : {{ {groups} *(.text.unlikely.*) }} }} INSERT BEFORE .text;"))?;
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    if reads_packed_relocations() {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    Ok(())
}

/// glibc does from 2.36 on.
fn reads_packed_relocations() -> bool {
    let output = std::process::Command::new("getconf").arg("GNU_LIBC_VERSION").output();
    let version = output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    version.trim().strip_prefix("glibc 2.").and_then(|minor| minor.parse::<u32>().ok()) >= Some(36)
}
