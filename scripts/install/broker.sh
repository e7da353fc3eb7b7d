# shellcheck shell=bash
# Provides a broker on loopback where the config expects one and there is none.

readonly BROKER_FOLDER=$SYSTEM/etc/mosquitto
readonly BROKER_CONFIG=$BROKER_FOLDER/conf.d/steadyframe.conf

is_listening() {
  (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null || (: <>"/dev/tcp/::1/$1") 2>/dev/null
}

# The daemon runs without a broker, so nothing here stops the install.
provide_broker() {
  local port=$1
  if is_listening "$port"; then return; fi
  if grep -rqsE --include='*.conf' --exclude="${BROKER_CONFIG##*/}" '^\s*(listener|port|bind_address)\s' "$BROKER_FOLDER" ||
    { [[ ! -e $BROKER_CONFIG ]] && systemctl --quiet is-active mosquitto.service; }; then
    say "warning: nothing listens on port $port; Mosquitto is set up otherwise here, and was left alone"
    return
  fi

  say "nothing listens on port $port, so Mosquitto will, for this machine only"
  # This comes first, because Mosquitto 1.6 starts with its package and would listen on every interface.
  mkdir -p "${BROKER_CONFIG%/*}"
  printf '%s\n' "# Written by steadyframe's installer." "listener $port 127.0.0.1" 'allow_anonymous true' >"$BROKER_CONFIG"
  if ! command -v apt-get >/dev/null ||
    ! (BROKER_IS_WANTED=true install_system_packages mosquitto mosquitto-clients) </dev/null >&2 ||
    ! systemctl --quiet enable mosquitto.service || ! systemctl restart mosquitto.service; then
    say "warning: there is no broker; install Mosquitto, or set mqtt.url in $CONFIG"
  fi
}

# show_detections PORT TOPICS
show_detections() {
  if [[ -n $1 ]] && command -v mosquitto_sub >/dev/null && is_listening "$1"; then
    mosquitto_sub -v -p "$1" -t "$2/cameras/+/detections" -C 1 -W 15 2>/dev/null || true
  fi
}
