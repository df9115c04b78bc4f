#!/usr/bin/env bash
# Trains in several processes on this machine, with Debian's Open MPI.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(libopenmpi-dev openmpi-bin libclang-dev pkg-config procps)
dpkg -s "${packages[@]}" >/dev/null 2>&1 || scripts/apt-install.sh "${packages[@]}"
cargo test --release --locked --features glyph-sdxl-cli/mpi --test processes several
