# What the lab needs of the machine. Sourced, with `root` set to the checkout.

LAB_PACKAGES=(
  bubblewrap ca-certificates catatonit curl debian-archive-keyring fish gh git gnupg iproute2 iptables mmdebstrap
  openssh-client openssh-server openssl patchelf podman procps runc tmux uidmap util-linux zsh zstd
  direnv e2fsprogs python3-fusepy
)

say() { echo "lab: $*" >&2; }
fail() { say "$*"; exit 1; }

# Prints why the lab cannot run here, or nothing.
lab_obstacle() {
  if [ ! -f /etc/debian_version ]; then
    echo "the lab is made of Debian packages, and this system is not Debian"
  elif [ "$(id -u)" != 0 ]; then
    echo "the lab needs root for its Docker engine and network namespaces"
  elif [ -e /sys/class/net/docker0 ]; then
    echo "the lab's engine would delete this machine's docker0 bridge; use a virtual machine"
  fi
}

# Without it the lab leaves out what comes from conda-forge, and test/lab/micromamba.ts skips the tests that need that.
has_micromamba() { command -v micromamba >/dev/null; }

install_lab_packages() {
  install_packages "${LAB_PACKAGES[@]}" $(command -v dockerd >/dev/null || echo docker.io)
}

install_packages() {
  local package installed missing=()
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n')
  for package in "$@"; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "installing ${missing[*]}"
  # One unreachable third-party source must not stop us; the install fails if Debian's own is missing.
  apt-get update -qq >&2 || true
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null
}

# With your npm settings, which the lab's clean environment lacks.
install_node_modules() { node "$root/scripts/set-up.mjs" --dev </dev/null; }
