# shellcheck shell=bash
# Keeps node_modules in step with the lock file.

# Inside node_modules, so that it is deleted with the packages.
readonly NPM_STAMP=$ROOT/node_modules/.steadyframe-installed

# The caller's own folder never changes, because the demo's arguments are relative to it.
run_npm() (
  cd "$ROOT" && npm_config_update_notifier=false exec npm "$@"
)

npm_fingerprint() {
  local version digest
  version=$(node --version)
  read -r digest _ < <(sha256sum <"$ROOT/package-lock.json")
  echo "${version%%.*} $(uname -m) $digest"
}

install_npm_packages() {
  local fingerprint
  fingerprint=$(npm_fingerprint)
  if [[ -f $NPM_STAMP && $(<"$NPM_STAMP") == "$fingerprint" ]]; then return; fi

  say "installing the npm packages"
  rm -f "$NPM_STAMP"
  # The compiler is a development dependency, which NODE_ENV=production would leave out.
  run_npm ci --include=dev --no-audit --no-fund ||
    fail "cannot install the npm packages; check the network and the error above, then run this again"
  build_sqlite "$ROOT"
  echo "$fingerprint" >"$NPM_STAMP"
}

# .npmrc turns install scripts off, so the one package that needs compiling is compiled here. build_sqlite PROJECT
build_sqlite() {
  local package=$1/node_modules/better-sqlite3 node_dir recipe options=()
  say "compiling SQLite; this takes a few minutes, once"
  # Without this option, node-gyp downloads the headers.
  node_dir=$(dirname "$(dirname "$(node --print process.execPath)")")
  if [[ -f $node_dir/include/node/common.gypi ]]; then options=(-- "--nodedir=$node_dir"); fi
  # JetPack 5's gcc 9 knows C++20 only by its draft name, which later compilers still take.
  recipe=$(<"$package/binding.gyp")
  echo "${recipe//-std=c++20/-std=c++2a}" >"$package/binding.gyp"
  # The store waits for the disk and not for SQLite, so the package's -O3 would only lengthen the build.
  CFLAGS="-O1 ${CFLAGS-}" CXXFLAGS="-w ${CXXFLAGS-}" JOBS=max \
    run_npm run -s build-release --prefix "$package" "${options[@]}" ||
    fail "cannot compile better-sqlite3; it needs python3, a C++ compiler, and Node.js's headers or the network"
  rm -rf "$package"/build/Release/{obj,obj.target,sqlite3.a}
}
