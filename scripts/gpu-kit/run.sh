#!/usr/bin/env bash
# Runs glyph-sdxl's golden cases and its benchmark on a GPU. The programs are in an archive at the end of this file.
#
# Usage: THIS_FILE golden|bench|all cuda|wgpu [arguments for compare.py]
#
# cuda needs the driver and a CUDA toolkit, and wgpu a Vulkan loader. The benchmark also needs python3 with PyTorch,
# transformers and accelerate, and 9 GB for random weights. Everything is kept in GLYPH_KIT, by default ./glyph-kit.
set -euo pipefail
if [[ ! ${1:-} =~ ^(golden|bench|all)$ || ! ${2:-} =~ ^(cuda(:[0-9]+)?|wgpu)$ ]]; then
    sed -n '2,7s/^# \?//p' "$0" >&2
    exit 2
fi
job=$1 device=$2 kit=$(realpath -m "${GLYPH_KIT:-glyph-kit}") status=0
shift 2
mkdir -p "$kit"
tail -n "+$(($(grep -anxm1 '# The archive follows.' "$0" | cut -d: -f1) + 1))" "$0" | tar -xJ -C "$kit"
export XDG_CACHE_HOME=$kit/cache

if [ "$job" != bench ]; then
    GLYPH_GOLDEN=$kit/golden GLYPH_TEST_DEVICE=$device "$kit/bin/workspace" --include-ignored --nocapture \
        --test-threads 1 gpu:: replay:: golden_cases:: golden_pictures:: || status=1
fi
if [ "$job" != golden ]; then
    PYTHONPATH=$kit/site${PYTHONPATH:+:$PYTHONPATH} python3 "$kit/benches/compare.py" "$kit/model" "$@" \
        --device "$device" --program "$kit/bin/contestant" || status=1
fi
exit "$status"
# The archive follows.
