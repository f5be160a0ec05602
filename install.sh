#!/bin/sh
# Installs, upgrades or removes crab for the user who runs it. It needs no root.
set -eu

usage() {
  cat <<'END'
Usage: install.sh [SOURCE] [OPTION]...

SOURCE is one of these, and by default the folder that holds this script:
  crab-VERSION-CPU-SYSTEM.tar.gz         a release, with its .sha256 file beside it; needs no Rust
  a release's unpacked folder, or a binary with its .sha256 file
  a checkout's folder, or a git URL      compiled here
  crab-VERSION.crate                     compiled here, with the crab-*.crate files beside it
A file may be an https URL. Later, `crab update` upgrades it.

  --prefix FOLDER     Install in FOLDER/bin (default: ~/.local)
  --systemd-user      Also write a systemd user unit
  --enable-service    Also write the unit, and have it start by itself
  --start-service     Also write the unit, and start it now
  --output FILE       Only write the program to FILE
  --uninstall         Remove the program and the service, and leave all data

Compiling uses CARGO_TARGET_DIR, or else ~/.cache/crab/build.
END
}

say() { printf '%s\n' "$*" >&2; }
fail() { say "install.sh: $*"; exit 1; }
misused() { say "install.sh: $*; see --help"; exit 2; }
has() { command -v "$1" >/dev/null 2>&1; }

source='' prefix=$HOME/.local service='' enable='' start='' uninstall='' missing='' output=''
while [ $# -gt 0 ]; do
  case $1 in
    --prefix) [ -n "${2:-}" ] || misused "--prefix needs a folder"; prefix=$2; shift ;;
    --prefix=?*) prefix=${1#*=} ;;
    --systemd-user) service=yes ;;
    --enable-service) service=yes enable=--enable ;;
    --start-service) service=yes start=--start ;;
    --output) [ -n "${2:-}" ] || misused "--output needs a file"; output=$2; shift ;;
    --uninstall) uninstall=yes ;;
    --) if [ $# -ne 2 ] || [ -n "$source" ]; then misused "give one source only"; fi; source=$2; shift ;;
    -h | --help) usage; exit ;;
    -*) misused "unknown option $1" ;;
    *) [ -z "$source" ] || misused "give one source only"; source=$1 ;;
  esac
  shift
done
[ -z "$uninstall" ] || [ -z "$source$service$output" ] || misused "--uninstall goes only with --prefix"
case $prefix in /*) ;; *) prefix=$PWD/$prefix ;; esac
program=$prefix/bin/crab
units=${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user
own_build=${XDG_CACHE_HOME:-$HOME/.cache}/crab/build

# `crab update` keeps the source and the earlier program here.
records=$prefix/bin/.crab-update
agents=$HOME/Library/LaunchAgents

# Whether the unit in this file runs the program that is being replaced or removed.
runs_program() {
  real=$(cd "$prefix/bin" 2>/dev/null && pwd -P) || real=$prefix/bin
  grep -qsF -e "ExecStart=\"$program\"" -e "ExecStart=\"$real/crab\"" "$units/$1"
}

agent_runs_program() { grep -qsF "<string>$program</string>" "$1"; }

if [ -n "$uninstall" ]; then
  for unit in crab.service crab@.service; do
    runs_program $unit || continue
    pattern=$(echo $unit | sed 's/@/@*/')
    systemctl --user stop "$pattern" || say "If $pattern is running, stop it yourself."
    find "$units" -name "$pattern" \( -type f -o -type l \) -exec rm -f {} +
    systemctl --user daemon-reload || true
  done
  for agent in "$agents"/crab*.plist; do
    agent_runs_program "$agent" || continue
    launchctl bootout "gui/$(id -u)" "$agent" || true
    rm -f "$agent"
  done
  [ -e "$program" ] || fail "there is no $program; give the --prefix that it was installed with"
  (cd "$prefix/share" 2>/dev/null && rm -f bash-completion/completions/crab fish/vendor_completions.d/crab.fish \
    zsh/site-functions/_crab man/man1/crab.1 man/man1/crab-*.1) || true
  rm -f "$program"
  rm -rf "$own_build" "$records"
  say "Removed $program. Your settings, secrets and notes stay: see ${CRAB_HOME:-$HOME/.crab}."
  exit
fi

need() { has "$1" || missing="$missing
  $1: $2"; }
package() { echo "install the package $1 (as root: apt install $1, or dnf install $1)"; }

[ -n "$source" ] || source=$(dirname "$0")
if [ -d "$source" ] && [ -f "$source/Cargo.toml" ]; then
  kind=checkout
elif [ -f "$source/crab.sha256" ]; then
  kind=unpacked
else
  case $source in
    *.tar.gz) kind=archive ;;
    *.crate) kind=crate ;;
    http*/crab-*-linux | http*/crab-*-darwin) kind=binary ;;
    *://* | *.git) kind=git ;;
    *) if [ -f "$source" ]; then kind=binary; else
      case $source in *@*:*) kind=git ;; *) fail "$source is not a checkout, a git URL, a .crate or a release" ;; esac
    fi ;;
  esac
fi

case $kind:$source in git:*) need git "$(package git)" ;; *://*) need curl "$(package curl)" ;; esac
case $kind in archive | crate) need tar "$(package tar)"; need gzip "$(package gzip)" ;; esac
case $kind in
  archive | unpacked | binary) has shasum || need sha256sum "$(package coreutils)" ;;
  *)
    need cargo "install Rust from https://rustup.rs and open a new shell, or give this script a release"
    need "${CC:-cc}" "install a C compiler (as root: apt install build-essential, or dnf install gcc; on macOS: xcode-select --install)" ;;
esac
[ -z "$service" ] || has launchctl ||
  need systemctl "this machine has no systemd; leave out the service options, and run \`crab gateway\`"
[ -z "$missing" ] || fail "something is missing:$missing"

staged=${output:-$prefix/bin/.crab}.new
mkdir -p "$(dirname "$staged")" 2>/dev/null || true
[ -w "$(dirname "$staged")" ] || fail "cannot write to $(dirname "$staged"); choose another --prefix"
work=$(mktemp -d)
trap 'rm -rf "$work" "$staged"' EXIT
trap 'exit 130' INT TERM HUP

fetch() {
  case $1 in
    *://*) curl --fail --silent --show-error --location --proto-redir =https --output "$2" "$1" ;;
    *) [ -f "$1" ] && cp -- "$1" "$2" ;;
  esac
}

fetch_checked() {
  fetch "$1" "$2" || fail "cannot read $1"
  fetch "$1.sha256" "$work/sum" || fail "cannot read $1.sha256, the checksum that comes with a release"
  sum=$(if has sha256sum; then sha256sum; else shasum -a 256; fi <"$2")
  [ "${sum%% *}" = "$(tr -d '\r' <"$work/sum" | tr A-F a-f | cut -d ' ' -f 1)" ] ||
    fail "$1 does not match its checksum; fetch both again"
}

# Unpacks the archive $1 into the folder $3, once the function $2 has fetched it.
unpack() {
  "$2" "$1" "$work/packed" || fail "cannot read $1"
  mkdir "$3"
  tar -xzf "$work/packed" -C "$3" --strip-components 1 || fail "$1 is not a whole archive"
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
    fail "the build failed; if this machine has too little memory, give this script a release"
  cp "$CARGO_TARGET_DIR/release/crab" "$staged"
}

case $kind in
  checkout) compile "$source" ;;
  git)
    git clone --quiet --depth 1 -- "$source" "$work/crab" || fail "cannot clone $source"
    compile "$work/crab" ;;
  crate)
    unpack "$source" fetch "$work/crab"
    # Its libraries come from the .crate files beside it, and never from a registry.
    parts "$work/crab" | while read -r name version; do
      unpack "$(dirname "$source")/$name-$version.crate" fetch "$work/$name"
      echo "patch.crates-io.$name.path = '$work/$name'" >>"$work/parts.toml"
    done
    awk '/^name = / { own = /"crab-/ } !(own && /^(source|checksum) = /)' "$work/crab/Cargo.lock" >"$work/lock"
    mv "$work/lock" "$work/crab/Cargo.lock"
    compile "$work/crab" ;;
  archive)
    unpack "$source" fetch_checked "$work/crab"
    [ -f "$work/crab/crab" ] || fail "$source is not a release of crab"
    cp "$work/crab/crab" "$staged" ;;
  unpacked) fetch_checked "$source/crab" "$staged" ;;
  binary) fetch_checked "$source" "$staged" ;;
esac

chmod 755 "$staged"
version=$("$staged" --version) || fail "that crab does not run on this machine ($(uname -sm)); take the release for it, or install from source"
if [ -n "$output" ]; then
  mv -f "$staged" "$output"
  exit
fi
# An update that was cut short must not put its earlier program back over this one.
rm -f "$records/fallback"
# A rename, so that a running crab is not disturbed and a failure leaves the old one.
mv -f "$staged" "$program"
[ ! -e "$source" ] || source=$(CDPATH='' cd -- "$(dirname -- "$source")" && pwd)/$(basename -- "$source")
# A URL may hold a password.
(umask 077 && mkdir -p "$records" && printf '%s\n' "${source%/.}" >"$records/source")
"$program" share "$prefix/share" >/dev/null || say "The manual and the completions were not installed."
say "Installed $version as $program."

for unit in crab.service crab@.service; do
  # --start-service restarts the plain unit below.
  if runs_program $unit && [ "$unit$start" != crab.service--start ]; then
    pattern=$(echo $unit | sed 's/@/@*/')
    systemctl --user try-restart "$pattern" || say "If $pattern is running, restart it yourself."
  fi
done
for agent in "$agents"/crab*.plist; do
  ! agent_runs_program "$agent" || launchctl kickstart -k "gui/$(id -u)/$(basename "$agent" .plist)" || true
done
[ -z "$service" ] || "$program" service install ${enable:+"$enable"} ${start:+"$start"}
case :$PATH: in
  *":$prefix/bin:"*) ;;
  *) say "Add this to your shell's profile, and run it now: export PATH=\"$prefix/bin:\$PATH\"" ;;
esac
say "Next: crab onboard"
