#!/bin/sh
# Installs, upgrades or removes crab for the user who runs it. It needs no root.
set -eu

usage() {
  cat <<'END'
Usage: install.sh [SOURCE] [OPTION]...

SOURCE is one of these, and by default the checkout that holds this script:
  a checkout's folder, or a git URL      compiled here
  crab-VERSION.crate                     compiled here, with the crab-*.crate files beside it
  crab-VERSION-CPU-SYSTEM                a released binary, with its .sha256 file beside it
The last two may be https URLs. Run it again to upgrade.

  --prefix FOLDER     Install in FOLDER/bin (default: ~/.local)
  --systemd-user      Also write a systemd user unit
  --enable-service    Also write the unit, and have it start by itself
  --start-service     Also write the unit, and start it now
  --uninstall         Remove the program and the service, and leave all data

Compiling uses CARGO_TARGET_DIR, or else ~/.cache/crab/build.
END
}

say() { printf '%s\n' "$*" >&2; }
fail() { say "install.sh: $*"; exit 1; }
misused() { say "install.sh: $*; see --help"; exit 2; }
has() { command -v "$1" >/dev/null 2>&1; }

source='' prefix=$HOME/.local service='' enable='' start='' uninstall='' missing=''
while [ $# -gt 0 ]; do
  case $1 in
    --prefix) [ -n "${2:-}" ] || misused "--prefix needs a folder"; prefix=$2; shift ;;
    --prefix=?*) prefix=${1#*=} ;;
    --systemd-user) service=yes ;;
    --enable-service) service=yes enable=--enable ;;
    --start-service) service=yes start=--start ;;
    --uninstall) uninstall=yes ;;
    -h | --help) usage; exit ;;
    -*) misused "unknown option $1" ;;
    *) [ -z "$source" ] || misused "give one source only"; source=$1 ;;
  esac
  shift
done
[ -z "$uninstall" ] || [ -z "$source$service" ] || misused "--uninstall goes only with --prefix"
case $prefix in /*) ;; *) prefix=$PWD/$prefix ;; esac
program=$prefix/bin/crab
units=${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user
own_build=${XDG_CACHE_HOME:-$HOME/.cache}/crab/build

completion_file() {
  case $1 in
    bash) echo "$prefix/share/bash-completion/completions/crab" ;;
    fish) echo "$prefix/share/fish/vendor_completions.d/crab.fish" ;;
    zsh) echo "$prefix/share/zsh/site-functions/_crab" ;;
  esac
}

# Whether the unit in this file runs the program that is being replaced or removed.
runs_program() {
  real=$(cd "$prefix/bin" 2>/dev/null && pwd -P) || real=$prefix/bin
  grep -qsF -e "ExecStart=\"$program\"" -e "ExecStart=\"$real/crab\"" "$units/$1"
}

if [ -n "$uninstall" ]; then
  for unit in crab.service crab@.service; do
    runs_program $unit || continue
    pattern=$(echo $unit | sed 's/@/@*/')
    systemctl --user stop "$pattern" || say "If $pattern is running, stop it yourself."
    find "$units" -name "$pattern" \( -type f -o -type l \) -exec rm -f {} +
    systemctl --user daemon-reload || true
  done
  [ -e "$program" ] || fail "there is no $program; give the --prefix that it was installed with"
  for shell in bash fish zsh; do rm -f "$(completion_file $shell)"; done
  rm -f "$program"
  rm -rf "$own_build"
  say "Removed $program. Your settings, secrets and notes stay: see ${CRAB_HOME:-$HOME/.crab}."
  exit
fi

need() { has "$1" || missing="$missing
  $1: $2"; }
package() { echo "install the package $1 (as root: apt install $1, or dnf install $1)"; }

[ -n "$source" ] || source=$(dirname "$0")
if [ -d "$source" ] && [ -f "$source/Cargo.toml" ]; then
  kind=checkout
else
  case $source in
    *.crate) kind=crate ;;
    http*/crab-*-linux | http*/crab-*-darwin) kind=binary ;;
    *://* | *.git) kind=git ;;
    *) if [ -f "$source" ]; then kind=binary; else
      case $source in *@*:*) kind=git ;; *) fail "$source is not a checkout, a git URL, a .crate or a released binary" ;; esac
    fi ;;
  esac
fi

case $kind:$source in crate:*://* | binary:*://*) need curl "$(package curl)" ;; esac
case $kind in
  git) need git "$(package git)" ;;
  crate) need tar "$(package tar)"; need gzip "$(package gzip)" ;;
  binary) has shasum || need sha256sum "$(package coreutils)" ;;
esac
if [ $kind != binary ]; then
  need cargo "install Rust from https://rustup.rs and open a new shell, or give this script a released binary"
  need "${CC:-cc}" "install a C compiler (as root: apt install build-essential, or dnf install gcc; on macOS: xcode-select --install)"
fi
[ -z "$service" ] || need systemctl "this machine has no systemd; leave out the service options, and run \`crab gateway\`"
[ -z "$missing" ] || fail "something is missing:$missing"

mkdir -p "$prefix/bin" 2>/dev/null || true
[ -w "$prefix/bin" ] || fail "cannot write to $prefix/bin; choose another --prefix"
work=$(mktemp -d)
staged=$prefix/bin/.crab.new
trap 'rm -rf "$work" "$staged"' EXIT
trap 'exit 130' INT TERM HUP

fetch() {
  case $1 in
    *://*) curl --fail --silent --show-error --location --proto-redir =https --output "$2" "$1" ;;
    *) [ -f "$1" ] && cp -- "$1" "$2" ;;
  esac
}

unpack() {
  fetch "$1" "$work/crate" || fail "cannot read $1"
  mkdir "$2"
  tar -xzf "$work/crate" -C "$2" --strip-components 1 || fail "$1 is not a whole .crate file"
}

# The name and version of each of crab's own libraries.
parts() { awk -F '"' '/^name = "crab-/ { name = $2; getline; print name, $2 }' "$1/Cargo.lock"; }

: >"$work/parts.toml"
compile() {
  grep -qs '^name = "crab"' "$1/Cargo.toml" || fail "$source does not hold crab"
  wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$1/Cargo.toml")
  found=$(cargo --version) || fail "cargo does not run; with rustup, run: rustup default stable"
  found=$(echo "$found" | cut -d ' ' -f 2)
  [ "$(echo "$found" | cut -d . -f 2)" -ge "$(echo "${wanted:-1.0}" | cut -d . -f 2)" ] ||
    fail "crab needs Rust $wanted and this is $found; run \`rustup update\`, or install Rust from https://rustup.rs"
  export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$own_build}"
  say "Compiling crab in $CARGO_TARGET_DIR. The first time takes several minutes."
  # Cargo goes by files' times, so it could take another source's build of crab for this one's.
  [ ! -d "$CARGO_TARGET_DIR/release" ] || parts "$1" | sed 's/ .*//; s/^/--package=/' |
    xargs cargo clean --quiet --locked --release --manifest-path "$1/Cargo.toml" --config "$work/parts.toml" --package=crab
  cargo build --locked --release --bin crab --manifest-path "$1/Cargo.toml" --config "$work/parts.toml" ||
    fail "the build failed; if this machine has too little memory, give this script a released binary"
  cp "$CARGO_TARGET_DIR/release/crab" "$staged"
}

case $kind in
  checkout) compile "$source" ;;
  git)
    git clone --quiet --depth 1 -- "$source" "$work/crab" || fail "cannot clone $source"
    compile "$work/crab" ;;
  crate)
    unpack "$source" "$work/crab"
    # Its libraries come from the .crate files beside it, and never from a registry.
    parts "$work/crab" | while read -r name version; do
      unpack "$(dirname "$source")/$name-$version.crate" "$work/$name"
      echo "patch.crates-io.$name.path = '$work/$name'" >>"$work/parts.toml"
    done
    awk '/^name = / { own = /"crab-/ } !(own && /^(source|checksum) = /)' "$work/crab/Cargo.lock" >"$work/lock"
    mv "$work/lock" "$work/crab/Cargo.lock"
    compile "$work/crab" ;;
  binary)
    fetch "$source.sha256" "$work/sum" || fail "cannot read $source.sha256, the checksum that comes with a release"
    fetch "$source" "$staged" || fail "cannot read $source"
    sum=$(if has sha256sum; then sha256sum; else shasum -a 256; fi <"$staged")
    [ "${sum%% *}" = "$(tr -d '\r' <"$work/sum" | tr A-F a-f | cut -d ' ' -f 1)" ] ||
      fail "$source does not match its checksum; fetch both again" ;;
esac

chmod 755 "$staged"
version=$("$staged" --version) || fail "that binary does not run on this machine ($(uname -sm)); install from source"
# A rename, so that a running crab is not disturbed and a failure leaves the old one.
mv -f "$staged" "$program"
for shell in bash fish zsh; do
  file=$(completion_file $shell)
  mkdir -p "$(dirname "$file")"
  "$program" completions $shell >"$file"
done
say "Installed $version as $program."

for unit in crab.service crab@.service; do
  # --start-service restarts the plain unit below.
  if runs_program $unit && [ "$unit$start" != crab.service--start ]; then
    pattern=$(echo $unit | sed 's/@/@*/')
    systemctl --user try-restart "$pattern" || say "If $pattern is running, restart it yourself."
  fi
done
[ -z "$service" ] || "$program" service install ${enable:+"$enable"} ${start:+"$start"}
case :$PATH: in
  *":$prefix/bin:"*) ;;
  *) say "Add this to your shell's profile, and run it now: export PATH=\"$prefix/bin:\$PATH\"" ;;
esac
say "Next: crab onboard"
