# shellcheck shell=bash
# Chooses a Node.js, and downloads one where the system's is not suitable.

readonly DOWNLOADED_NODE=$ROOT/.tools/node

prefer_downloaded_node() {
  if [[ -x $DOWNLOADED_NODE/bin/node ]]; then export PATH=$DOWNLOADED_NODE/bin:$PATH; fi
}

# cmake-js needs 20.17 or 22.9, which leaves out all of 21.
node_is_recent() {
  [[ $(node --version 2>/dev/null) =~ ^v([0-9]+)\.([0-9]+) ]] || return 1
  local major=${BASH_REMATCH[1]} minor=${BASH_REMATCH[2]}
  ((major > 22 || (major == 22 && minor >= 9) || (major == 20 && minor >= 17)))
}

# SQLite's addon includes V8's headers. From Node.js 23 those need C++20, which JetPack 5's gcc 9 lacks.
compiler_suits_node() {
  [[ $(node --version) =~ ^v2[02]\. ]] || ! command -v c++ >/dev/null ||
    c++ -std=c++20 -fsyntax-only -x c++ /dev/null 2>/dev/null
}

# A distribution's node is a stub that links to libraries which its next update replaces, so it cannot be copied.
node_stands_alone() {
  local libraries
  libraries=$(ldd "$(node -p process.execPath)" 2>/dev/null) || true
  ! grep -qE 'lib(node|uv|ssl|icu)' <<<"$libraries"
}

node_download_needed() {
  if [[ -e $DOWNLOADED_NODE ]]; then
    [[ $("$DOWNLOADED_NODE/bin/node" --version 2>/dev/null) != "v$NODE_VERSION" ]]
  else
    ! { node_is_recent && compiler_suits_node && command -v npm >/dev/null &&
      { ! ${NEEDS_PORTABLE_NODE:-false} || node_stands_alone; }; }
  fi
}

# A subshell, so that its trap clears the work folder however it ends.
download_node() (
  case $(uname -m) in
    x86_64) architecture=x64 expected=$NODE_SHA256_X64 ;;
    aarch64 | arm64) architecture=arm64 expected=$NODE_SHA256_ARM64 ;;
    *) fail "steadyframe runs on x86-64 and arm64 only, and this machine is $(uname -m)" ;;
  esac
  mirror=${NODEJS_ORG_MIRROR:-$NODE_DEFAULT_MIRROR}
  url=${mirror%/}/v$NODE_VERSION/node-v$NODE_VERSION-linux-$architecture.tar.gz
  # A mirror's address may hold a password.
  shown_url=${url/:\/\/*@/:\/\/}

  say "Node.js 20.17 or 22.9 or later (with gcc 9, not past 22), with npm, is needed; downloading $shown_url into $DOWNLOADED_NODE"
  mkdir -p "$ROOT/.tools" || fail "cannot write to $ROOT; use a checkout of your own"
  work=$(mktemp -d "$ROOT/.tools/download.XXXXXX")
  trap 'rm -rf "$work"' EXIT

  fetch_file "$url" "$work/node.tar.gz" ||
    fail "cannot download $shown_url; check the network, set NODEJS_ORG_MIRROR, or install Node.js 22 yourself"
  read -r found _ < <(sha256sum <"$work/node.tar.gz")
  [[ $found == "$expected" ]] ||
    fail "$shown_url has the SHA-256 checksum $found, not $expected; try again, or set NODEJS_ORG_MIRROR"

  mkdir "$work/node"
  tar -xzf "$work/node.tar.gz" -C "$work/node" --strip-components=1 --no-same-owner ||
    fail "cannot unpack Node.js into $ROOT/.tools; is the disk full?"
  "$work/node/bin/node" --version >/dev/null ||
    fail "Node.js $NODE_VERSION does not run here; it needs glibc 2.28 (Ubuntu 20.04, JetPack 5) or later"
  rm -rf "$DOWNLOADED_NODE"
  mv "$work/node" "$DOWNLOADED_NODE"
)

fetch_file() {
  local url=$1 file=$2 progress=(--silent --show-error)
  if [[ -t 2 ]]; then progress=(--progress-bar); fi
  curl --fail --location "${progress[@]}" --retry 2 --connect-timeout 20 --speed-limit 1 --speed-time 60 \
    --max-filesize 200M --output "$file" --url "$url"
}
