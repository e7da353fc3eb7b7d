#!/usr/bin/env bash
# Lints, builds the native tests and stand-ins, and runs every test. Arguments name the only test files to run.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/lint.sh
scripts/build-native.sh --CDSTEADYFRAME_TESTS=ON

# Of the many assertions, only those that failed or were skipped are shown.
node test/run.js "$@" | awk '
  /^# \{ total/ { for (i = 1; i < NF; i++) count[$i] = $(i + 1) + 0 }
  !/^ *(# Subtest|1\.\.|$)/ && (!/^ +ok / || /# SKIP/) { print; fflush() }
  END { printf "%d passed, %d failed, %d skipped\n", count["pass:"], count["fail:"], count["skip:"] }'
