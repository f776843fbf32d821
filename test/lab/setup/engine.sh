# The slot's own Docker engine. It stays on the machine's network, which it leaves untouched,
# so that `docker build --network host` reaches the package registries.

lab_docker() { in_lab_env docker "$@"; }

start_engine() {
  echo "{\"runtimes\": $(docker_runtimes)}" >"$run/daemon.json"
  start_dockerd "$run" "$slot" "$lab_name"
}

# usage: start_dockerd RUN_FOLDER DATA_FOLDER NAME [VARIABLE=VALUE...]
start_dockerd() {
  local folder=$1 data=$2 name=$3
  shift 3
  # In a session of its own, so that Ctrl-C leaves it alive for the clean-up.
  in_lab_env "$@" setsid -f dockerd --config-file "$run/daemon.json" -H "unix://$folder/docker.sock" \
    --data-root "$data/docker" --exec-root "$folder/exec" --pidfile "$folder/docker.pid" \
    --containerd-namespace "$name" --containerd-plugins-namespace "$name-plugins" \
    --bridge=none --iptables=false --ip-forward=false --ip-masq=false </dev/null >"$data/docker.log" 2>&1
}

wait_for_engine() {
  wait_for_dockerd "$run" "$slot"
  remove_containers "$run"
}

wait_for_dockerd() {
  local deadline=$((SECONDS + 60))
  until curl -fs --max-time 30 --unix-socket "$1/docker.sock" http://localhost/_ping >/dev/null; do
    [ "$SECONDS" -lt "$deadline" ] || fail "dockerd did not start: $(tail -n 5 "$2/docker.log")"
    sleep 0.05
  done
}

remove_containers() {
  local docker=(timeout 60 docker -H "unix://$1/docker.sock")
  "${docker[@]}" ps -aq | xargs -r "${docker[@]}" rm -fv >/dev/null
}

# Prints the pid in a file, if that process still has the file among its arguments. A pid may be reused after a crash.
live_pid() {
  local pid
  pid=$(cat "$1" 2>/dev/null) && grep -qaF "$1" "/proc/$pid/cmdline" 2>/dev/null && echo "$pid"
}

stop_dockerd() {
  local pid
  pid=$(live_pid "$1/docker.pid") || return 0
  remove_containers "$1" || true
  kill "$pid"
  wait_for_exit 30 "$pid" || kill -s KILL "$pid"
}

stop_engine() {
  stop_dockerd "$run"
  # dockerd leaves its handle on the machine's network namespace mounted.
  findmnt -rno TARGET | { grep -F "$run/" || true; } | sort -r | xargs -r umount -l
}
