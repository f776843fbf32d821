# A machine of the cluster has its own cgroups and namespaces. Its mounts and pods end with its first process.

# The kubelet would write these to the real kernel. It gets plain files that already hold what it wants.
KUBELET_TUNABLES=(
  vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000
)

start_machine() {
  mkdir -p "$state/$1"/{home,tmp}
  [ "$1" = control ] || in_network control ip link set "to-$1" up
  # In a session of its own, so that it outlives the test file that starts it.
  in_network "$1" env -i "PATH=$PATH" "SANDY_LAB=$run" "HOME=$state/$1/home" "TMPDIR=$state/$1/tmp" \
    setsid -f "$command" boot "$1" </dev/null >>"$state/$1/init.log" 2>&1
}

stop_machine() {
  # The cable goes first, so that peers see silence as after a power cut, and no orderly end of their connections.
  if [ "$1" != control ] && machine_is_running "$1"; then in_network control ip link set "to-$1" down; fi
  kill_recorded "$state/$1/pid" "$command"
  remove_cluster_cgroups "$1"
}

machine_is_running() { grep -qaF "$command" "/proc/$(cat "$state/$1/pid" 2>/dev/null)/cmdline" 2>/dev/null; }

enter_machine() {
  machine_is_running "${1:-}" || fail "no such machine is running: ${1:-}"
  exec nsenter --target "$(pgrep -P "$(cat "$state/$1/pid")")" --net --mount --pid --uts --ipc "${@:2}"
}

boot_machine() {
  local cgroup
  echo $$ >"$state/$1/pid"
  cd /
  while read -r cgroup; do
    make_cgroup "$cgroup"
    make_cgroup "$cgroup/$1"
    make_cgroup "$cgroup/$1/system"
    echo $$ >"$cgroup/$1/cgroup.procs"
  done <"$run/cluster/cgroups"
  # The cgroup namespace takes the present cgroup as its root. After that the root must be empty, as v2 demands.
  local leave='while read -r cgroup; do echo $$ >"$cgroup/$1/system/cgroup.procs"; done <"$2"; shift 2; exec "$@"'
  exec unshare --cgroup sh -c "$leave" boot "$1" "$run/cluster/cgroups" \
    unshare --mount --pid --uts --ipc --fork --kill-child --mount-proc "$command" init "$1"
}

make_cgroup() {
  local file
  mkdir -p "$1"
  if has_cgroup_v2; then
    [[ $1 != */$lab_name ]] || hand_controllers_down "$1"
    echo 400 >"$1/cpu.weight" 2>/dev/null || true
    return
  fi
  # A new v1 cpuset has no processors, and takes no process until it has.
  for file in cpuset.cpus cpuset.mems; do
    [ ! -e "$1/$file" ] || cat "${1%/*}/$file" >"$1/$file"
  done
  # By default the whole cluster would weigh as much as one busy process, and its nodes would miss their heartbeats.
  [ ! -e "$1/cpu.shares" ] || echo 4096 >"$1/cpu.shares"
}

hand_controllers_down() { sed 's/[^ ]\+/+&/g' "$1/cgroup.controllers" >"$1/cgroup.subtree_control"; }

init_machine() {
  [ $$ = 1 ] || fail "this must be the first process of new namespaces"
  local folder=$state/$1
  hostname "$1"
  mount_own_cgroups
  protect_kernel_tunables
  mount_own_folders
  # The kubelet needs shared mounts. unshare has made them all private, so nothing reaches the real machine.
  mount --make-rshared /
  if [ "$1" = control ]; then start_control_plane; else start_node "$1"; fi
  exec catatonit -P
}

# In a cgroup namespace, a fresh mount shows the machine's cgroup as the root, so the kubelet can move no other.
mount_own_cgroups() {
  local controllers cgroup v2=
  ! has_cgroup_v2 || v2=1
  umount --lazy /sys
  mount -t sysfs -o ro sysfs /sys
  if [ -n "$v2" ]; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    return
  fi
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    [ -n "$controllers" ] || continue
    cgroup=/sys/fs/cgroup/${controllers#name=}
    mkdir "$cgroup"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$cgroup"
  done </proc/self/cgroup
}

protect_kernel_tunables() {
  local path tunable
  # Those under net belong to the machine's own network namespace.
  for path in /proc/sys/*; do
    [ "$path" = /proc/sys/net ] || mount --bind -o ro "$path" "$path"
  done
  for tunable in "${KUBELET_TUNABLES[@]}"; do
    path=$folder/tunables/${tunable%=*}
    mkdir -p "${path%/*}"
    echo "${tunable#*=}" >"$path"
    mount --bind -o ro "$path" "/proc/sys/${tunable%=*}"
  done
}

# containerd and the kubelet have fixed paths in these. As in a reboot, /run is lost in a stop and the others last.
mount_own_folders() {
  local path
  mount -t tmpfs -o mode=755 tmpfs /run
  for path in /var/lib /var/log; do
    mkdir -p "$folder$path"
    mount --bind "$folder$path" "$path"
  done
}

# `daemon NAME CMD...` runs a program of this machine in the background, with a log.
daemon() { "${@:2}" >>"$folder/$1.log" 2>&1 & }
