#!/usr/bin/env bash
# Lints, builds the native tests and stand-ins, and runs every test. Extra arguments go to tap.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/lint.sh
scripts/build-native.sh --CDSTEADYFRAME_TESTS=ON
exec npx tap --reporter=tap "$@"
