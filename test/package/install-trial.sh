#!/usr/bin/env bash
# Installs this checkout as users would, each way in an empty folder, and runs the demo. Each compiles for minutes.
# Usage: test/package/install-trial.sh [pack] [git] [global] [checkout]
# pack takes the files as they are, and the others the last commit.
set -euo pipefail

REPOSITORY=$(cd "$(dirname "$0")/../.." && pwd)
WORK=$(mktemp -d)
readonly REPOSITORY WORK
trap 'rm -rf "$WORK"' EXIT

demo() {
  XDG_STATE_HOME=$WORK/state "$@" demo --seconds 2 >demo.txt
  grep -m 1 'detections .* red_square' demo.txt
}

# The demo never opens the store.
check_project() {
  demo node_modules/.bin/steadyframe
  node --eval '
    const Sqlite = module.constructor.createRequire(path.resolve("node_modules/steadyframe/dist/api.js"))("better-sqlite3");
    assert.equal(new Sqlite(":memory:").prepare("select 7").pluck().get(), 7);
    assert.ok(require("steadyframe/schemas/health.json").definitions.HealthPayload);
    assert.ok(fs.existsSync("node_modules/steadyframe/dist/api.d.ts"));'
  du -sm node_modules
}

try_checkout() {
  git clone --quiet "$REPOSITORY" .
  npm ci
  [[ ! -e build && ! -e dist ]]
  demo ./install.sh
}

# A later install must not prune what the build has fetched.
try_pack() {
  npm install "$(cd "$REPOSITORY" && npm pack --silent --pack-destination "$WORK" | sed "s|^|$WORK/|")"
  npm install
  check_project
}

try_git() {
  npm install "git+file://$REPOSITORY#$(git -C "$REPOSITORY" rev-parse HEAD)"
  check_project
}

# With install scripts off, the first command builds.
try_global() {
  git clone --quiet "$REPOSITORY" unbuilt
  npm install --global --prefix "$PWD" --ignore-scripts "./$(npm pack --silent ./unbuilt)"
  demo bin/steadyframe
}

(($# > 0)) || set -- pack git global checkout
for way; do
  mkdir "$WORK/$way way"
  cd "$WORK/$way way"
  "try_$way"
  echo "ok: $way"
done
