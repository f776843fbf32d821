# The slot's own Docker engine. It stays on the machine's network, which it leaves untouched,
# so that `docker build --network host` reaches the package registries.

lab_docker() { in_lab_env docker "$@"; }

start_engine() {
  echo "{\"runtimes\": $(docker_runtimes)}" >"$run/daemon.json"
  # In a session of its own, so that Ctrl-C leaves it alive for the clean-up.
  in_lab_env setsid -f dockerd --config-file "$run/daemon.json" -H "unix://$run/docker.sock" \
    --data-root "$slot/docker" --exec-root "$run/exec" --pidfile "$run/docker.pid" \
    --containerd-namespace "$lab_name" --containerd-plugins-namespace "$lab_name-plugins" \
    --bridge=none --iptables=false --ip-forward=false --ip-masq=false </dev/null >"$slot/docker.log" 2>&1
}

wait_for_engine() {
  local deadline=$((SECONDS + 60))
  until curl -fs --max-time 30 --unix-socket "$run/docker.sock" http://localhost/_ping >/dev/null; do
    [ "$SECONDS" -lt "$deadline" ] || fail "dockerd did not start: $(tail -n 5 "$slot/docker.log")"
    sleep 0.05
  done
  remove_containers
}

remove_containers() {
  local docker=(timeout 60 docker -H "unix://$run/docker.sock")
  "${docker[@]}" ps -aq | xargs -r "${docker[@]}" rm -fv >/dev/null
}

stop_engine() {
  local pid
  pid=$(cat "$run/docker.pid" 2>/dev/null) || pid=
  # The pid may have been reused since a crash.
  if [ -n "$pid" ] && grep -qaF "$run/docker.pid" "/proc/$pid/cmdline" 2>/dev/null; then
    remove_containers || true
    kill "$pid"
    wait_for_exit 30 "$pid" || kill -s KILL "$pid"
  fi
  # dockerd leaves its handle on the machine's network namespace mounted.
  findmnt -rno TARGET | { grep -F "$run/" || true; } | sort -r | xargs -r umount -l
}
