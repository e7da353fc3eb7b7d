# shellcheck shell=bash
# What kind of machine this is.

board_soc() {
  local entries=()
  if [[ -r $BOARD/proc/device-tree/compatible ]]; then mapfile -d '' entries <"$BOARD/proc/device-tree/compatible"; fi
  if [[ " ${entries[*]} " =~ \ nvidia,(tegra[0-9]{3})\  ]]; then echo "${BASH_REMATCH[1]}"; fi
}

board_l4t() {
  local file=$BOARD/etc/nv_tegra_release
  if [[ -r $file && $(<"$file") =~ R([0-9]+)\ \(release\) ]]; then echo "${BASH_REMATCH[1]}"; fi
}

# Machines with the same result can share a build.
machine_kind() (
  local ID=linux VERSION_ID='' soc l4t
  # shellcheck source=/dev/null
  if [[ -r $SYSTEM/etc/os-release ]]; then source "$SYSTEM/etc/os-release"; fi
  soc=$(board_soc) l4t=$(board_l4t)
  echo "$(uname -m), $ID $VERSION_ID${soc:+, $soc}${l4t:+, L4T $l4t}"
)

check_platform() {
  [[ $(uname -s) == Linux ]] || fail "steadyframe runs on Linux only, and this is $(uname -s)"
  local soc l4t
  soc=$(board_soc) l4t=$(board_l4t)
  # The release file can be absent, but these two chips never got a later JetPack.
  if [[ $soc == tegra210 || $soc == tegra186 ]]; then
    fail "this Jetson (Nano, TX1 or TX2) stops at JetPack 4, which is too old for Node.js 20; steadyframe needs a Xavier, Orin or Thor with JetPack 5.1 or later"
  elif ((${l4t:-35} < 34)); then
    fail "this board runs JetPack 4 or earlier (L4T $l4t), which is too old for Node.js 20; flash JetPack 5.1 or later"
  fi
}
