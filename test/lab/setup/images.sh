# Images. Each is made once and reaches the other slots as a tarball in the cache.

BASE_IMAGE=localhost/sandy-lab-base:24-trixie-slim
base_tarball=$cache/sandy-lab-base.tar

has_image() { lab_docker image inspect "$1" >/dev/null 2>&1; }

save_image() {
  lab_docker save "$1" >"$2.new"
  mv "$2.new" "$2"
}

load_base_image() {
  [ -f "$base_tarball" ] || with_cache_lock base-image make_base_image
  has_image "$BASE_IMAGE" || lab_docker load -q -i "$base_tarball" >/dev/null
}

# Stands in for node:24-trixie-slim, with its layout and its `node` user.
make_base_image() {
  [ ! -f "$base_tarball" ] || return 0
  say "making the stand-in base image"
  local tree=$run/base mirror
  mirror=$(debian_mirror)
  [ -n "$mirror" ] || { apt-get update -qq >&2 || true; mirror=$(debian_mirror); }
  [ -n "$mirror" ] || fail "apt lists no Debian mirror to make the base image from"
  # A mount namespace of its own, so that an interrupted run leaves nothing mounted in the tree.
  unshare --mount mmdebstrap --quiet --variant=minbase \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' trixie "$tree" "$mirror" >&2
  chroot "$tree" useradd --uid 1000 --user-group --create-home --shell /bin/bash node
  printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$tree/usr/sbin/policy-rc.d"
  # Builds have the machine's network, and may use it only for the package registries.
  echo 'connect-to = cli.github.com:443:127.0.0.1:9' >"$tree/root/.curlrc"
  add_node "$tree/usr/local"
  tar -C "$tree" -c . | lab_docker import -c 'CMD ["node"]' \
    -c 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' - "$BASE_IMAGE" >/dev/null
  lab_docker run --rm --network none "$BASE_IMAGE" npm --version >/dev/null
  save_image "$BASE_IMAGE" "$base_tarball"
}

debian_mirror() {
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

add_node() {
  local target=$1 prefix=$cache/node24 library
  if [ ! -x "$prefix/bin/node" ] &&
    ! { has_micromamba && micromamba create -y -q -r "$cache/mamba" -p "$prefix" -c conda-forge nodejs=24 >&2; }; then
    say "no Node 24 from conda-forge: the base image gets this machine's Node $(node --version)"
    prefix=$(dirname "$(dirname "$(realpath "$(command -v node)")")")
  fi
  mkdir -p "$target/lib/node_modules" "$target/lib/node-runtime" "$target/include"
  cp "$prefix/bin/node" "$target/bin/node"
  cp -rL "$(dirname "$(dirname "$(realpath "$prefix/bin/npm")")")" "$target/lib/node_modules/npm"
  [ ! -d "$prefix/include/node" ] || cp -r "$prefix/include/node" "$target/include/"
  ln -s ../lib/node_modules/npm/bin/npm-cli.js "$target/bin/npm"
  ln -s ../lib/node_modules/npm/bin/npx-cli.js "$target/bin/npx"
  # conda-forge's Node brings its own libraries, which must not shadow Debian's.
  for library in $(ldd "$prefix/bin/node" | awk -v own="$prefix/bin/../" 'index($3, own) == 1 { print $3 }'); do
    cp -L "$library" "$target/lib/node-runtime/"
  done
  [ -z "${library:-}" ] || patchelf --force-rpath --set-rpath /usr/local/lib/node-runtime "$target/bin/node"
}

build_sandy_images() {
  # Tests use the image with no toolchains, unless they are about them. It is the one that slots share.
  with_cache_lock images build_and_share
  build_only SANDY_ENGINE=docker SANDY_HOME="$run/build-home"
}

build_and_share() {
  local before image
  mkdir -p "$cache/images" "$slot/seen"
  load_shared_images
  before=$(sandy_images)
  build_only SANDY_ENGINE=docker SANDY_TOOLCHAINS=none SANDY_HOME="$run/build-home"
  [ -z "${CI:-}" ] || return 0
  for image in $(comm -13 <(echo "$before") <(sandy_images)); do
    # Only the small ones: a tarball holds every layer below its image.
    [ "$(lab_docker image inspect --format '{{.Size}}' "$image")" -lt 900000000 ] || continue
    save_image "$image" "$cache/images/$image.tar"
    touch "$slot/seen/$image"
  done
}

sandy_images() { lab_docker images --format '{{.Repository}}:{{.Tag}}' 'sandy-*' | sort; }

load_shared_images() {
  local tarball image
  for tarball in "$cache"/images/*.tar; do
    image=$(basename "$tarball" .tar)
    [ -f "$tarball" ] && [ ! -e "$slot/seen/$image" ] || continue
    has_image "$image" || { say "loading $image"; lab_docker load -q -i "$tarball" >/dev/null; }
    touch "$slot/seen/$image"
  done
}
