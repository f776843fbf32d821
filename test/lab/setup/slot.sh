# One run of the lab: its locked slot, its environment and its clean-up.
# The cache outlives runs. A slot keeps its engine's images; its `run` folder is thrown away.

cache=${SANDY_LAB_CACHE:-/var/tmp/sandy-lab}
SLOT_COUNT=16

take_slot() {
  mkdir -p "$cache"
  [ -O "$cache" ] || fail "$cache belongs to another user; set SANDY_LAB_CACHE to a folder of your own"
  local number
  for number in $(seq "$SLOT_COUNT"); do
    slot=$cache/slot-$number
    mkdir -p "$slot"
    exec 9>"$slot/lock"
    flock -n 9 || continue
    run=$slot/run
    lab_name=sandy-lab-$(cksum <<<"$slot" | cut -d' ' -f1)
    clear_slot # a run that was killed outright leaves its engine and namespaces behind
    mkdir -p "$run/home"
    mkdir -m 1777 "$run/tmp"
    return
  done
  fail "all $SLOT_COUNT slots under $cache are busy"
}

clear_slot() {
  stop_networks
  clear_cluster
  stop_empty_engine
  stop_engine
  rm -rf --one-file-system "$run"
}

close_lab() {
  trap '' HUP INT TERM
  set +e
  clear_slot
}

# Runs a step that fills the cache, one lab at a time.
with_cache_lock() {
  local name=$1
  shift
  (
    flock -n 8 || { say "waiting for another lab ($name)"; flock 8; }
    "$@" 8>&- 9>&-
  ) 8>"$cache/$name.lock"
}

set_lab_env() {
  lab_env=(
    "PATH=$(dirname "$(command -v node)"):/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    "HOME=$run/home"
    "TMPDIR=$run/tmp"
    "LANG=C.UTF-8"
    "TERM=${TERM:-xterm-256color}"
    "DOCKER_HOST=unix://$run/docker.sock"
    "npm_config_registry=$(cd / && npm config get registry)"
    "npm_config_update_notifier=false" # npx would look its registry up, among the names that tests count
    "SANDY_BASE_IMAGE=$BASE_IMAGE"
    "SANDY_AGENT_VERSIONS=claude@2.1.358,gemini@0.72.0,codex@0.177.3,opencode@1.19.5,grok@1.0.41"
    "SANDY_BUILD_NETWORK=host"
    "SANDY_CA_CERTS=$cache/authority/bundle.pem"
    "SANDY_LAB=$run"
    "SANDY_LAB_CACHE=$cache"
  )
  has_micromamba || lab_env+=(SANDY_LAB_NO_MICROMAMBA=1)
  [ -z "${CI:-}" ] || lab_env+=("CI=$CI")
}

# No lock goes with it: what it leaves running must not keep a slot busy.
in_lab_env() { env -i "${lab_env[@]}" "$@" 8>&- 9>&-; }

run_in_lab() {
  local enter='mount --bind "$SANDY_LAB/resolv.conf" /etc/resolv.conf && mount --bind "$SANDY_LAB/hosts" /etc/hosts && exec "$@"'
  # In the background, so that a signal reaches our traps at once. That would leave it deaf to Ctrl-C.
  env -i --default-signal=INT,QUIT "${lab_env[@]}" \
    nsenter --net="$run/network-1/client" unshare --mount --propagation slave sh -c "$enter" lab "$@" <&0 9>&- &
  wait $!
}
