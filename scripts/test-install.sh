#!/usr/bin/env bash
# Installs the last commit as users do, outside the checkout: from git, from the packaged crates, and as a dependency.
set -euo pipefail
cd "$(dirname "$0")/.."
repository=$PWD work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR=$PWD/target
mapfile -t crates < <(ls crates)

draw() {
    (cd "$work" && "$1/bin/glyph-sdxl" generate --text Installed -o "$1/poster.png" && test -s "$1/poster.png")
}

cargo install --locked --git "file://$repository" --root "$work/git" glyph-sdxl-cli
draw "$work/git"

# The packages name each other by version, as they would in a registry.
cargo package --locked --no-verify "${crates[@]/#/--package=}"
patches=()
for crate in "${crates[@]}"; do
    mkdir "$work/$crate"
    tar -xzf "$(ls target/package/"$crate"-[0-9]*.crate)" -C "$work/$crate" --strip-components 1
    patches+=(--config "patch.crates-io.$crate.path='$work/$crate'")
done
cargo install "${patches[@]}" --path "$work/glyph-sdxl-cli" --root "$work/packaged"
draw "$work/packaged"

cargo new --vcs none "$work/fresh"
sed -n '/^```rust$/,/^```$/{/^```/!p}' README.md >"$work/fresh/src/main.rs"
cp Cargo.lock rust-toolchain.toml "$work/fresh"
cd "$work/fresh"
cargo add --git "file://$repository" glyph-sdxl
cargo run --release
test -s poster.png
cargo add --git "file://$repository" glyph-sdxl --no-default-features --features wgpu
cargo check
