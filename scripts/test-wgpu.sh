#!/usr/bin/env bash
# Tests the wgpu back end on Mesa's software Vulkan. Needs micromamba and the golden vectors.
# Arguments replace the short list of tests: `golden_cases golden_pictures` runs every golden case.
set -euo pipefail
cd "$(dirname "$0")/.."

# Debian 12's lavapipe crashes.
driver=$PWD/target/lavapipe
[ -d "$driver" ] || micromamba create -qy -p "$driver" -c conda-forge --override-channels mesa-lavapipe libvulkan-loader

export GLYPH_GOLDEN=${GLYPH_GOLDEN:-$PWD/../shared/golden} GLYPH_TEST_DEVICE=wgpu
[ $# -gt 0 ] || set -- gpu:: replay:: alignment::golden_losses sdxl_training::gradients
# Only the tests may see the driver's libraries. Their compiled kernels stay out of the user's cache.
runner="['env', 'LD_LIBRARY_PATH=$driver/lib', 'XDG_CACHE_HOME=$PWD/target/tmp',
    'VK_ICD_FILENAMES=$(echo "$driver"/share/vulkan/icd.d/lvp_icd.*.json)']"
CARGO_PROFILE_DEV_DEBUG=0 cargo test --locked --config "target.'cfg(all())'.runner = $runner" \
    -p glyph-tests --no-default-features --features glyph-nn/wgpu-untuned --test workspace -- --include-ignored "$@"
