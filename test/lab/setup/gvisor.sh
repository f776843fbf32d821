# gVisor's runsc, from Debian 13. That build is static, so it runs on Debian 12 too, whose own is two years older.

# Puts it at $cache/gvisor/runsc.
prepare_gvisor() {
  [ -x "$cache/gvisor/runsc" ] || with_cache_lock gvisor fetch_runsc
}

# apt gets a state of its own, so that the machine's never learns of Debian 13.
fetch_runsc() {
  [ ! -x "$cache/gvisor/runsc" ] || return 0
  say "fetching gVisor"
  local state=$run/gvisor-apt mirror
  mirror=$(debian_mirror)
  [ -n "$mirror" ] || { apt-get update -qq >&2 || true; mirror=$(debian_mirror); }
  [ -n "$mirror" ] || fail "apt lists no Debian mirror to fetch gVisor from"
  mkdir -p "$state/lists/partial" "$state/sources.list.d" "$cache/gvisor"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$state/sources.list"
  local apt=(
    apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/sources.list.d"
    -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o APT::Sandbox::User=root -o Acquire::Languages=none
  )
  "${apt[@]}" update >&2
  (cd "$state" && "${apt[@]}" download runsc/trixie >&2)
  dpkg-deb --extract "$state"/runsc_*.deb "$state/package"
  # Tests also run it as an ordinary user.
  chmod a+rx "$cache/gvisor"
  install -m 755 "$state/package/usr/bin/runsc" "$cache/gvisor/runsc.new"
  mv "$cache/gvisor/runsc.new" "$cache/gvisor/runsc"
}

# The runtimes for Docker's daemon.json: gVisor as the manual sets it up, then the ways to get that wrong.
docker_runtimes() {
  cat <<END
{
  "runsc": { "path": "$cache/gvisor/runsc", "runtimeArgs": ["--network=none", "--directfs=false", "--host-uds=open", "--oci-seccomp"] },
  "runsc-minimal": { "path": "$cache/gvisor/runsc", "runtimeArgs": ["--network=none", "--directfs=false"] },
  "runsc-wrapped": { "path": "/usr/bin/env", "runtimeArgs": ["$cache/gvisor/runsc", "--network=none"] },
  "runsc-cached": { "path": "$cache/gvisor/runsc", "runtimeArgs": ["--network=none", "--directfs=false", "--file-access-mounts=exclusive"] },
  "unmarked": { "path": "$cache/gvisor/runsc", "runtimeArgs": ["--network=none"] },
  "kata-impostor": { "path": "$(command -v runc)" },
  "runsc-bare": { "path": "$cache/gvisor/runsc" },
  "runsc-impostor": { "path": "$(command -v runc)" }
}
END
}

# The same for Podman's containers.conf.
podman_runtimes() {
  printf '%s = ["%s"]\n' runsc "$cache/gvisor/runsc" runsc-impostor "$(command -v runc)"
}
