#!/usr/bin/env bash
# Installs the Debian packages that are named.
set -euo pipefail
as_root=$([ "$(id -u)" = 0 ] || echo sudo)
$as_root apt-get update -q
$as_root apt-get install -qy --no-install-recommends "$@"
