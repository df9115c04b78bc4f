#!/usr/bin/env bash
# Makes one script that runs the golden cases and the benchmark on a GPU machine with no network and no Rust.
# Usage, on x86-64 Linux: build.sh OUT.sh
set -euo pipefail
out=$(realpath "${1:?name the script to write}")
cd "$(dirname "$0")/../.."
golden=${GLYPH_GOLDEN:-../shared/golden}
kit=$(mktemp -d)
trap 'rm -rf "$kit"' EXIT
mkdir -p "$kit"/{bin,golden,tests}
cp -r "$golden/glyph-tiny" "$kit/golden"

# NVRTC compiles the kernels, so burn's LLVM is never called. DOCS_RS stops its download, and its symbols stay undefined.
DOCS_RS=1 CUDARC_CUDA_VERSION=${CUDARC_CUDA_VERSION:-13000} RUSTFLAGS="-C link-arg=-Wl,--unresolved-symbols=ignore-all" \
    cargo build --release --locked --target-dir target/gpu-kit --message-format=json-render-diagnostics \
    -p glyph-tests -p glyph-benches --test workspace --bench contestant \
    --no-default-features --features glyph-nn/cuda-nvrtc,glyph-nn/wgpu |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' |
    while read -r program; do
        name=$(basename "${program%-*}")
        strip -o "$kit/bin/$name.elf" "$program"
        # shellcheck disable=SC2016
        printf '#!/bin/sh\nLD_PRELOAD="${0%%/*}/no-llvm.so" exec "$0.elf" "$@"\n' >"$kit/bin/$name"
        chmod +x "$kit/bin/$name"
    done
# Stand-ins for those symbols. A version of their own keeps Mesa's drivers, which use the real LLVM, from taking them.
nm --undefined-only --dynamic --format=just-symbols "$kit"/bin/*.elf | grep -E '^(LLVM|cubecl_)' | sort -u |
    sed 's/.*/void &(void) { __builtin_trap(); }/' |
    cc -shared -fPIC -Wl,--default-symver -x c -o "$kit/bin/no-llvm.so" -

git ls-files 'benches/*.py' 'tests/reference/*.py' | xargs cp --parents -t "$kit"
# These two are small, and are what a machine with PyTorch most often lacks.
grep -E '^(diffusers|peft)==' tests/reference/requirements.txt |
    xargs python3 -m pip install --quiet --no-deps --no-compile --target "$kit/site"

# A dictionary this large finds what the two programs share.
{ cat scripts/gpu-kit/run.sh; tar -C "$kit" -c . | xz --x86 --lzma2=preset=3,dict=192MiB; } >"$out"
chmod +x "$out"
echo "$out"
