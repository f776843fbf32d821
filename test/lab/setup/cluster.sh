# The Kubernetes cluster's part in the lab's set-up and clean-up. Nothing here starts it: cluster-command.sh does.
# It has three machines, each a set of namespaces: the control plane and two nodes.

CLUSTER_MACHINES=(control node-1 node-2)

# True if the command runs the whole suite, or tests that use the cluster.
wants_cluster() {
  [ -z "${SANDY_LAB_CLUSTER:-}" ] || return 0
  [[ $* == *vitest* ]] || return 1
  [[ $* != *test/e2e/* || $* =~ test/e2e/(cluster|engines/conformance|(engines/?)?( |$)) ]]
}

prepare_cluster() {
  wants_cluster "$@" || return 0
  if ! has_micromamba && [ ! -f "$cache/cluster/.done/kubernetes" ]; then
    say "no micromamba, so the tests that use the cluster are skipped"
    return 0
  fi
  with_cache_lock cluster install_cluster
  mkdir -p "$run/cluster/bin"
  ln -s "$cache/cluster/kubernetes/bin/kubectl" "$run/cluster/bin/kubectl"
  ln -s "$root/test/lab/setup/cluster-command.sh" "$run/cluster/bin/lab-cluster"
  lab_env=("${lab_env[@]/#PATH=/PATH=$run/cluster/bin:}")

  # The port is the same in each run of a slot, so that Docker remembers which layers it has pushed.
  local registry=127.0.0.1:$((20000 + ${lab_name##*-} % 10000)) machine
  printf '%s=%q\n' root "$root" cache "$cache" slot "$slot" run "$run" lab_name "$lab_name" \
    registry "$registry" node_binary "$(command -v node)" >"$run/cluster/settings"
  list_cluster_cgroups >"$run/cluster/cgroups"
  # With these names, stop_networks ends each machine's first process, and the kernel then ends the rest.
  for machine in "${CLUSTER_MACHINES[@]}"; do
    ip netns add "$lab_name-$machine"
    ln -s "/run/netns/$lab_name-$machine" "$run/cluster/$machine"
  done
  tidy_cluster_images
  # dockerd pushes from the machine's network, which the lab's command cannot reach.
  start_registry "$registry" "$run/cluster/registry" in_lab_env
}

install_cluster() {
  local tools=$cache/cluster
  umask 022 # tests also run as an ordinary user
  mkdir -p "$tools/.done"
  install_packages containerd containernetworking-plugins jq
  install_once install_conda_tool kubernetes kubernetes-{server,node,client}=1.34 etcd
  install_once unpack_debian_packages debian docker-registry busybox-static
  install_once make_cluster_images images pause busybox
}

# Unpacked, not installed, which would start the registry as a service of the machine.
unpack_debian_packages() {
  local package download=(apt-get download -qq -o APT::Sandbox::User=root "${@:2}")
  mkdir "$1" && cd "$1"
  "${download[@]}" || { apt-get update -qq || true; "${download[@]}"; }
  for package in *.deb; do dpkg-deb -x "$package" . && rm "$package"; done
}

make_cluster_images() {
  local folder=$1 tree=$run/cluster-images busybox program
  busybox=$(find "$cache/cluster/debian" -type f -path '*/bin/busybox')
  mkdir "$folder"
  install -D "$(command -v catatonit)" "$tree/pause/catatonit"
  install -D "$busybox" "$tree/busybox/bin/busybox"
  install -d -m 1777 "$tree/busybox/tmp"
  for program in $("$busybox" --list | grep -vx busybox); do ln -s busybox "$tree/busybox/bin/$program"; done
  save_tree_as_image pause 'ENTRYPOINT ["/catatonit", "-P"]' "$tree" "$folder"
  save_tree_as_image busybox 'CMD ["sh"]' "$tree" "$folder"
}

save_tree_as_image() {
  local image=localhost/lab-$1:1
  tar -C "$3/$1" -c . | lab_docker import -c "$2" - "$image" >/dev/null
  save_image "$image" "$4/$1.tar"
  lab_docker rmi "$image" >/dev/null
}

# The slot keeps the layers of the registry and the nodes for a week. It keeps no tags, which a test might find.
tidy_cluster_images() {
  local stamp=$slot/cluster/week-$(date +%G%V)
  [ -e "$stamp" ] || rm -rf --one-file-system "$slot/cluster"
  mkdir -p "$slot/cluster/registry"
  touch "$stamp"
  find "$slot/cluster/registry" -type d \( -name _manifests -o -name _uploads \) -prune -exec rm -rf {} +
}

# `start_registry ADDRESS PREFIX [WRAPPER...]` serves the slot's one store. Its files are PREFIX.yml, .pid and .log.
start_registry() {
  local address=$1 prefix=$2 deadline=$((SECONDS + 30))
  shift 2
  cat >"$prefix.yml" <<END
version: 0.1
storage: {filesystem: {rootdirectory: "$slot/cluster/registry"}}
http: {addr: "$address"}
END
  "$@" setsid -f sh -c 'echo $$ >"$1.pid" && exec "$0" serve "$1.yml"' \
    "$cache/cluster/debian/usr/bin/docker-registry" "$prefix" </dev/null >"$prefix.log" 2>&1
  until grep -q 'listening on' "$prefix.log"; do
    [ "$SECONDS" -lt "$deadline" ] || fail "the registry did not start: $(tail -n 5 "$prefix.log")"
    sleep 0.02
  done
}

has_cgroup_v2() { [ -e /sys/fs/cgroup/cgroup.controllers ]; }

# Prints the cluster's own cgroup in each hierarchy. With v1 it is below the lab's, whose limits then hold for it.
list_cluster_cgroups() {
  local controllers path
  if has_cgroup_v2; then
    # A v2 cgroup that has processes cannot hand controllers down, so the lab's own will not do as the parent.
    echo "/sys/fs/cgroup/$lab_name"
    return
  fi
  while IFS=: read -r _ controllers path; do
    [ -z "$controllers" ] || echo "/sys/fs/cgroup/${controllers#name=}${path%/}/$lab_name"
  done </proc/self/cgroup
}

# Removes the cgroups of one machine, or of all. That succeeds only once their last process has gone.
remove_cluster_cgroups() {
  local cgroup deadline=$((SECONDS + 30))
  while read -r cgroup; do
    cgroup+=/${1:-}
    until [ ! -d "$cgroup" ] || find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null; do
      [ "$SECONDS" -lt "$deadline" ] || { say "cannot remove $cgroup"; return 1; }
      sleep 0.05
    done
  done <"$run/cluster/cgroups"
}

# `kill_recorded PIDFILE TEXT` kills that process if its command line has the text. The pid may have been reused.
kill_recorded() {
  local pid
  pid=$(cat "$1" 2>/dev/null) || return 0
  grep -qaF "$2" "/proc/$pid/cmdline" 2>/dev/null || return 0
  kill -s KILL "$pid"
  wait_for_exit 10 "$pid"
}

# Runs after stop_networks, which has ended the machines.
clear_cluster() {
  kill_recorded "$run/cluster/registry.pid" "$run/cluster/registry.yml" || true
  [ ! -f "$run/cluster/cgroups" ] || remove_cluster_cgroups || true
}
