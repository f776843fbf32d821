# Two namespaces joined by one cable, and neither has a route out.
# The command runs in the first. The resolver and the test hosts (test/lab/hosts.ts) live in the second.

start_network() {
  ip netns add "$client_ns"
  ip netns add "$hosts_ns"
  ip -n "$client_ns" link add lab0 type veth peer name lab0 netns "$hosts_ns"
  configure_end "$hosts_ns" 1
  configure_end "$client_ns" 2
  printf 'nameserver 192.168.77.1\noptions timeout:1\n' >"$run/resolv.conf"
  printf '127.0.0.1 localhost %s\n::1 localhost\n' "$(uname -n)" >"$run/hosts"
  in_lab_env setsid -f nsenter --net="/run/netns/$hosts_ns" \
    node "$root/test/lab/resolver.mjs" 192.168.77.1 </dev/null >"$slot/resolver.log" 2>&1
  local deadline=$((SECONDS + 30))
  until [ -e "$run/dns-queries" ]; do
    [ "$SECONDS" -lt "$deadline" ] || fail "the resolver did not start: $(cat "$slot/resolver.log")"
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
stop_network() {
  local namespace signal pids
  for namespace in "$client_ns" "$hosts_ns"; do
    [ -e "/run/netns/$namespace" ] || continue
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
