#!/usr/bin/env bash
# Takes a fresh checkout to a running steadyframe. Progress goes to stderr, because stdout belongs to the demo.
set -euo pipefail

ROOT=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
readonly ROOT

# shellcheck source=scripts/install/report.sh
source "$ROOT/scripts/install/report.sh"
# shellcheck source=scripts/install/system-packages.sh
source "$ROOT/scripts/install/system-packages.sh"
# shellcheck source=scripts/install/node-release.sh
source "$ROOT/scripts/install/node-release.sh"
# shellcheck source=scripts/install/node.sh
source "$ROOT/scripts/install/node.sh"
# shellcheck source=scripts/install/npm-packages.sh
source "$ROOT/scripts/install/npm-packages.sh"

usage() {
  cat <<USAGE
Usage: ./install.sh COMMAND

  build         Build steadyframe; afterwards run it as ./steadyframe
  demo [ARGS]   Build, then run "steadyframe demo ARGS"
  test          Build, then run lint, type check and tests
  --help        Show this text

Each command first installs what is missing: system packages with apt (through
sudo, unless you are root), Node.js $NODE_VERSION into .tools/ where the system's is
missing or too old, and the npm packages.

Environment:
  NODEJS_ORG_MIRROR   Where Node.js comes from (default: $NODE_DEFAULT_MIRROR)
USAGE
}

bad_usage() {
  say "$1"
  usage >&2
  exit 2
}

# Installs what is missing, the given system packages included, and builds.
build() {
  [[ $(uname -s) == Linux ]] || fail "steadyframe runs on Linux only, and this is $(uname -s)"
  if node_download_needed; then
    install_system_packages "$@" "${DOWNLOAD_PACKAGES[@]}"
    download_node
  else
    install_system_packages "$@"
  fi
  prefer_downloaded_node
  install_npm_packages
  say "building with Node.js $(node --version)"
  run_npm run -s build || fail "the build failed; the first error above says why"
} </dev/null >&2

main() {
  local command=${1-}
  case $command in
    build)
      (($# == 1)) || bad_usage "build takes no arguments"
      build "${BUILD_PACKAGES[@]}"
      say "built; try $ROOT/steadyframe demo"
      ;;
    demo)
      build "${BUILD_PACKAGES[@]}"
      exec node "$ROOT/bin/steadyframe.js" "$@"
      ;;
    test)
      (($# == 1)) || bad_usage "test takes no arguments"
      build "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
      say "running the tests"
      run_npm test
      ;;
    --help | -h | help) usage ;;
    '') bad_usage "a command is needed" ;;
    *) bad_usage "unknown command: $command" ;;
  esac
}

main "$@"
