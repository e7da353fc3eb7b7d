#!/usr/bin/env bash
# Builds the package that npm has unpacked. It is npm's install script; where npm ran none, the first command runs it.
set -euo pipefail
cd "$(dirname "$0")/.."
readonly ROOT=$PWD
# A checkout has the installer, which does all this from the lock file.
[[ ! -e install.sh ]] || exit 0

# shellcheck source=scripts/install/report.sh
source scripts/install/report.sh
# shellcheck source=scripts/install/system-packages.sh
source scripts/install/system-packages.sh
# shellcheck source=scripts/install/npm-packages.sh
source scripts/install/npm-packages.sh

readonly SPEAKER=steadyframe
readonly WORK=$ROOT/build/npm
# bin/steadyframe.js looks for this. SQLite's addon fits one major version of Node.js.
STAMP=build/built-for-node-$(node --print process.versions.modules)
readonly STAMP

# ONNX Runtime's install script downloads CUDA, and SQLite's a binary. A package cannot turn off the scripts of its
# dependencies, so these two are fetched here. fetch_late_dependencies [PATTERN OF FURTHER DEVELOPMENT DEPENDENCIES]
fetch_late_dependencies() {
  node - "${1:-^$}" >"$WORK/package.json" <<'MANIFEST'
const { lateDependencies, devDependencies } = require('./package.json');
const isWanted = ([name]) => lateDependencies.includes(name) || name.match(process.argv[2]);
const dependencies = Object.fromEntries(Object.entries(devDependencies).filter(isWanted));
console.log(JSON.stringify({ type: 'module', dependencies }));
MANIFEST
  run_npm install --prefix "$WORK" --ignore-scripts --no-audit --no-fund ||
    fail "cannot fetch from the npm registry; check the network and the error above"
}

# For a package from git, or from a checkout that was not built.
compile_typescript() {
  fetch_late_dependencies '^(typescript$|ts-json-schema-generator$|@types/)'
  cp -R src scripts tsconfig.json "$WORK"
  # The types were checked against the lock file, and a later release of a library must not fail an install over them.
  (cd "$WORK" && node_modules/.bin/tsc --noCheck && node scripts/write-schemas.js)
  cp -R "$WORK/dist" .
}

# npm would remove packages that it does not know from node_modules, but it does not look into dist.
place_late_dependencies() {
  find "$WORK/node_modules/onnxruntime-node/bin" -mindepth 3 -maxdepth 3 \
    ! -path "*/linux/$(node --print process.arch)" -exec rm -r {} +
  rm -rf dist/node_modules
  mv "$WORK/node_modules" dist/
  rm -rf "$WORK"
}

require_build_tools "as root, run: apt-get install ${BUILD_PACKAGES[*]}"
[[ -w . ]] || fail "cannot write to $ROOT; run this once as the user who installed steadyframe"
mkdir -p build
exec 9>build/lock >&2
flock 9
# What the outer npm was told holds for its own tree.
unset npm_config_global npm_config_location npm_config_allow_scripts npm_config_workspace npm_config_workspaces
if [[ ! -e $STAMP ]]; then
  say "building in $ROOT; this takes a few minutes, once"
  rm -rf "$WORK"
  mkdir "$WORK"
  [[ -f dist/schemas/config.json ]] || compile_typescript
  fetch_late_dependencies
  build_sqlite "$WORK"
  place_late_dependencies
fi
# After `npm rebuild`, this finds the GPU libraries that were installed since.
scripts/build-native.sh || fail "the build failed; the first error above says why"
rm -f build/built-for-node-*
touch "$STAMP"
