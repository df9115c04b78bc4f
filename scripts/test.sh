#!/usr/bin/env bash
# Runs every test. Installs Tesseract if it is missing, and uses the golden vectors if they are there.
set -euo pipefail
cd "$(dirname "$0")/.."

packs=(eng fra spa deu por ita rus chi-sim jpn kor)
installed=$(tesseract --list-langs 2>/dev/null || true)
for pack in "${packs[@]}"; do
    grep -qx "${pack/-/_}" <<<"$installed" && continue
    if command -v apt-get >/dev/null; then
        scripts/apt-install.sh tesseract-ocr "${packs[@]/#/tesseract-ocr-}"
    elif command -v brew >/dev/null; then
        brew install tesseract tesseract-lang
    else
        echo "install Tesseract with these languages, and run this again: ${packs[*]}" >&2
        exit 1
    fi
    break
done

export GLYPH_GOLDEN=${GLYPH_GOLDEN:-$PWD/../shared/golden}
if [ -d "$GLYPH_GOLDEN" ]; then
    cargo test --release --locked -- --include-ignored
elif [ -n "${CI:-}" ]; then
    echo "CI must run the golden cases, and $GLYPH_GOLDEN is missing" >&2
    exit 1
else
    echo "No golden vectors at $GLYPH_GOLDEN: parity is tested on tests/fixtures alone." >&2
    cargo test --release --locked --lib --tests -- --include-ignored --skip golden
    cargo test --release --locked --doc
fi
