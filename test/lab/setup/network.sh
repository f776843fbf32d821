# A network is two namespaces joined by one cable, and neither has a route out.
# Commands run in `client`. The resolver and the test hosts (test/lab/hosts.ts) live in `hosts`.
# The lab's command starts in the first network, and test/lab/pool.ts gives each running test file its own.

NETWORK_COUNT=2

start_networks() {
  local number networks=()
  printf 'nameserver 192.168.77.1\noptions timeout:1\n' >"$run/resolv.conf"
  printf '127.0.0.1 localhost %s\n::1 localhost\n' "$(uname -n)" >"$run/hosts"
  for number in $(seq "$NETWORK_COUNT"); do
    networks+=("$run/network-$number")
    start_network "$run/network-$number" "$lab_name-$number"
  done
  lab_env+=("SANDY_LAB_NETWORK=${networks[0]}" "SANDY_LAB_NETWORKS=$(IFS=: && echo "${networks[*]}")")
}

start_network() {
  local folder=$1 client=$2-client hosts=$2-hosts
  mkdir -p "$folder/dns"
  ip netns add "$client"
  ip netns add "$hosts"
  ln -s "/run/netns/$client" "$folder/client"
  ln -s "/run/netns/$hosts" "$folder/hosts"
  ip -n "$client" link add lab0 type veth peer name lab0 netns "$hosts"
  configure_end "$hosts" 1
  configure_end "$client" 2
  in_lab_env setsid -f nsenter --net="$folder/hosts" \
    node "$root/test/lab/resolver.mjs" 192.168.77.1 "$folder" </dev/null >"$folder/resolver.log" 2>&1
  local deadline=$((SECONDS + 30))
  until [ -e "$folder/dns-queries" ]; do
    [ "$SECONDS" -lt "$deadline" ] || fail "the resolver did not start: $(cat "$folder/resolver.log")"
    sleep 0.02
  done
}

configure_end() {
  ip -n "$1" -batch - <<END
link set lo up
address add 203.0.113.$2/24 dev lab0
address add 192.168.77.$2/24 dev lab0
link set lab0 up
END
}

# Only the lab puts processes in these namespaces, so each one found there is ours to end.
stop_networks() {
  local path namespace signal pids
  for path in "/run/netns/$lab_name"-*; do
    [ -e "$path" ] || continue
    namespace=${path##*/}
    for signal in TERM KILL; do
      pids=$(ip netns pids "$namespace")
      [ -n "$pids" ] || break
      kill -s "$signal" $pids 2>/dev/null || true
      wait_for_exit 3 $pids || true
    done
    ip netns delete "$namespace"
  done
}

wait_for_exit() {
  local deadline=$((SECONDS + $1)) pid
  shift
  for pid in "$@"; do
    # A zombie has no namespaces left, so this also holds where init is slow to reap.
    while [ -e "/proc/$pid/ns/net" ]; do
      [ "$SECONDS" -lt "$deadline" ] || return 1
      sleep 0.02
    done
  done
}

# The test hosts' certificate authority. It lasts, since the images that trust it do.
make_authority() {
  [ -f "$cache/authority/bundle.pem" ] || with_cache_lock authority write_authority
}

write_authority() {
  local folder=$cache/authority extra=${NODE_EXTRA_CA_CERTS:-} file
  [ ! -f "$folder/bundle.pem" ] || return 0
  mkdir -p "$folder"
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj '/CN=sandy lab' \
    -addext keyUsage=critical,keyCertSign -keyout "$folder/key.pem" -out "$folder/cert.pem" 2>/dev/null
  # Builds need the machine's own additions to reach a registry through a company proxy.
  [ "$extra" != /etc/ssl/certs/ca-certificates.crt ] || extra=
  for file in "$folder/cert.pem" /usr/local/share/ca-certificates/*.crt "$extra"; do
    if [ -f "$file" ]; then cat "$file" && echo; fi
  done >"$folder/bundle.new"
  mv "$folder/bundle.new" "$folder/bundle.pem"
}
