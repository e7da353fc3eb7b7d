# shellcheck shell=bash
# What the installer says to its user.

say() {
  printf 'install.sh: %s\n' "$1" >&2
}

fail() {
  say "error: $1"
  exit 1
}
