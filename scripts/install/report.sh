# shellcheck shell=bash
# The installer's messages.

say() {
  printf '%s: %s\n' "${SPEAKER:-install.sh}" "$1" >&2
}

fail() {
  say "error: $1"
  exit 1
}
