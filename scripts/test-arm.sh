#!/usr/bin/env bash
# Builds the tests for aarch64 and runs them under qemu. Arguments name the tests (default: the engine's).
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/cross.sh
source scripts/cross.sh
qemu=$(command -v qemu-aarch64) || { echo "$0: install the package qemu-user" >&2; exit 1; }

# crab starts itself, so the kernel must know to hand Arm programs to qemu. That is set in a namespace of this run's own.
if [ -z "${QEMU_LD_PREFIX:-}" ]; then
  QEMU_LD_PREFIX=/usr/aarch64-linux-gnu exec unshare --user --map-root-user --mount scripts/test-arm.sh "$@"
fi
formats=/proc/sys/fs/binfmt_misc
mount -t binfmt_misc none $formats
# Tests give crab an empty environment, so the path of Arm's C library is put where qemu needs no variable.
mkdir -p target/qemu
# The loader must not pair itself with another build of that library, or the first thread hangs.
printf '#!/bin/sh\nexec %s -L %s -E LD_LIBRARY_PATH=%s/lib "$@"\n' "$qemu" "$QEMU_LD_PREFIX" "$QEMU_LD_PREFIX" >target/qemu/run
chmod +x target/qemu/run
# An ELF file's machine is at byte 18.
printf '%s' ":aarch64:M:18:\\xb7\\x00::$PWD/target/qemu/run:" >$formats/register

[ $# -gt 0 ] || set -- builtin::
cross aarch64-unknown-linux-gnu test --locked --release --test it -- "$@"
