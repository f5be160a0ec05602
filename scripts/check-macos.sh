#!/usr/bin/env bash
# Type-checks the code for Apple silicon. Needs that target's standard library: rustup target add aarch64-apple-darwin
set -euo pipefail
cd "$(dirname "$0")/.."
target=aarch64-apple-darwin
[ -d "$(rustc --print target-libdir --target $target)" ] ||
  { echo "$0: macOS was NOT CHECKED; run \`rustup target add $target\`" >&2; exit 1; }

# Their C needs Apple's headers. Nothing is linked, so this compiler only has to leave each file that it is asked for.
mkdir -p target/macos
cat >target/macos/cc <<'END'
#!/bin/sh
while [ $# -gt 1 ]; do [ "$1" != -o ] || : >"$2"; shift; done
END
chmod +x target/macos/cc
CC_aarch64_apple_darwin=$PWD/target/macos/cc CXX_aarch64_apple_darwin=$PWD/target/macos/cc \
  cargo clippy --locked --target $target --lib --bins -- -D warnings
