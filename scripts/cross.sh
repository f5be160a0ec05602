# shellcheck shell=bash
# Sourced. `cross TARGET COMMAND...` runs a cargo command for another CPU, with Debian's C compiler for that.

# The first compiler that has the target's standard library: the usual one, or Debian's.
rustc_for() {
  for compiler in "${RUSTC:-rustc}" /usr/bin/rustc; do
    if [ -d "$("$compiler" --print target-libdir --target "$1" 2>/dev/null)" ]; then
      command -v "$compiler"
      return
    fi
  done
  return 1
}

cross() {
  local target=$1 cpu=${1%%-*} compiler prefix
  prefix=CARGO_TARGET_$(echo "$target" | tr 'a-z-' 'A-Z_')
  if ! compiler=$(rustc_for "$target") || ! command -v "$cpu-linux-gnu-g++" >/dev/null; then
    echo "$0: cannot build for $target. Install the package g++-${cpu/_/-}-linux-gnu, and run \`rustup target add $target\`" \
      "or install Debian's Rust for that CPU, as docs/releasing.md shows" >&2
    return 1
  fi
  env "RUSTC=$compiler" "${prefix}_LINKER=$cpu-linux-gnu-gcc" cargo "$2" --target "$target" "${@:3}"
}
