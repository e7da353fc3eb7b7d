# shellcheck shell=bash
# Keeps node_modules in step with the lock file.

# Inside node_modules, so that it goes whenever the packages do.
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
  echo "$fingerprint" >"$NPM_STAMP"
}
