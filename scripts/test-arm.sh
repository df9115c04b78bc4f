#!/usr/bin/env bash
# Lints and tests the NEON kernels on x86-64 Debian, under QEMU. Needs micromamba; installs the rest.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v qemu-aarch64 aarch64-linux-gnu-gcc | wc -l | grep -qx 2; then
    scripts/apt-install.sh qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
fi
# The newest Rust that conda-forge has with a standard library for Arm. The kernels need no newer one.
toolchain=$PWD/target/arm/toolchain
[ -d "$toolchain" ] || micromamba create -qy -p "$toolchain" -c conda-forge --override-channels --no-deps \
    rust=1.94.0 rust-std-{x86_64,aarch64}-unknown-linux-gnu=1.94.0

export PATH=$toolchain/bin:$PATH CARGO_TARGET_DIR=target/arm CARGO_BUILD_TARGET=aarch64-unknown-linux-gnu
export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -cpu max -L /usr/aarch64-linux-gnu"
cargo clippy --locked --ignore-rust-version -p glyph-kernels -- -D warnings
cargo test --release --locked --ignore-rust-version -p glyph-kernels --test every_isa
