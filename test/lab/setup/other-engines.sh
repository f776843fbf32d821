# Podman's storage and the native engine's installs. Both are kept between runs.

lab_podman() { in_lab_env podman "$@"; }

prepare_podman() {
  printf '[storage]\ndriver = "overlay"\ngraphroot = "%s"\nrunroot = "%s"\n' "$slot/podman" "$run/podman" >"$run/storage.conf"
  cat >"$run/containers.conf" <<END
[containers]
default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
[engine.runtimes]
$(podman_runtimes)
END
  lab_env+=("CONTAINERS_CONF=$run/containers.conf" "CONTAINERS_STORAGE_CONF=$run/storage.conf")
  lab_podman rm --all --force --time 0 >/dev/null
  # The base comes over from Docker, to save its build. Podman builds the agent's layer itself.
  local base
  base=$(lab_docker images --format '{{.Repository}}:{{.Tag}}' sandy-base | sed -n 1p)
  lab_podman image exists "$base" || lab_docker save "$base" | lab_podman load -q >/dev/null
  lab_podman image exists "$BASE_IMAGE" || lab_podman load -q -i "$base_tarball" >/dev/null
  build_only SANDY_ENGINE=podman SANDY_TOOLCHAINS=none SANDY_AGENT=claude SANDY_HOME="$run/build-home"
}

# Each slot builds these for itself, which is quicker than sharing them.
prepare_agent_images() {
  # Benchmarks and other scripts do without, and so does a run of other test files.
  [[ $1 != node && ($* != *test/e2e/* || $* =~ test/e2e/(agents|workshop)) ]] || return 0
  build_only SANDY_ENGINE=docker SANDY_TOOLCHAINS=none SANDY_AGENT=all SANDY_HOME="$run/build-home"
}

prepare_native() {
  build_only SANDY_ENGINE=native SANDY_HOME="$cache/native" SANDY_AGENT=all
  # The tests of installation start from no settings, and so from the latest version.
  build_only SANDY_ENGINE=native SANDY_HOME="$cache/native" SANDY_AGENT=claude,grok SANDY_AGENT_VERSIONS=grok@1.0.41
  local agent
  for agent in claude codex; do flag=--acp build_only SANDY_ENGINE=native SANDY_HOME="$cache/native" SANDY_AGENT=$agent; done
  # Tests also run as an ordinary user.
  chmod a+rx "$cache/native" "$cache/native/agents" "$cache/native/agents"/*
  mkdir -p "$run/home/.sandy"
  ln -s "$cache/native/agents" "$run/home/.sandy/agents"
}

# The tests of installation run npm with no network, from what this fetched.
prepare_npm_cache() {
  local stamp=$cache/npm/$(cksum <"$root/package-lock.json" | cut -d' ' -f1)-$(date +%G%V)
  [ ! -e "$stamp" ] || return 0
  mkdir -p "$run/npm"
  cp "$root/package.json" "$root/package-lock.json" "$root/.npmrc" "$run/npm"
  local npm=(npm --cache "$cache/npm" --ignore-scripts --loglevel=error)
  (cd "$run/npm" && "${npm[@]}" ci && "${npm[@]}" install --global --prefix agent @anthropic-ai/claude-code@latest) >&2
  touch "$stamp"
}

# Runs in an empty workspace, or in `$workspace`. `$flag` is one more for sandy.
build_only() {
  local output workspace=${workspace:-$run/build}
  mkdir -p "$workspace"
  output=$(cd "$workspace" && in_lab_env "$@" "$root/sandy" --build-only ${flag:-} </dev/null 2>&1) || fail "$output"
}
