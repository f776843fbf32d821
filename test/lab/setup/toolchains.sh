# Stand-ins for the makers' images that toolchains are copied from, with the same paths. The files are conda-forge's.

toolchains_tarball=$cache/toolchain-images.tar
TOOLCHAIN_IMAGES=(golang:1.26-trixie rust:1-slim-trixie oven/bun:1-slim ghcr.io/astral-sh/uv:latest)

load_toolchain_images() {
  local wanted=${SANDY_TOOLCHAINS:-none}
  if ! has_micromamba && [ ! -f "$toolchains_tarball" ]; then
    say "no micromamba, so the lab's image has no toolchains and their tests are skipped"
    wanted=none
  fi
  lab_env+=("SANDY_TOOLCHAINS=$wanted")
  [ "$wanted" != none ] || return 0
  [ -f "$toolchains_tarball" ] || with_cache_lock toolchains make_toolchain_images
  lab_docker image inspect "${TOOLCHAIN_IMAGES[@]}" >/dev/null 2>&1 || lab_docker load -q -i "$toolchains_tarball" >/dev/null
}

make_toolchain_images() {
  [ ! -f "$toolchains_tarball" ] || return 0
  say "making the stand-in toolchain images"
  local from=$cache/toolchains tree=$run/toolchains triple
  triple=$(uname -m)-unknown-linux-gnu
  local rustup=$tree/rust/usr/local/rustup name=stable-$triple
  conda_files go 'go-nocgo=1.26'
  conda_files rust --no-deps rust "rust-std-$triple"
  conda_files uv --no-deps uv
  mkdir -p "$tree"/{go/usr/local,bun/usr/local/bin,uv,rust/usr/local/cargo/bin} "$rustup/toolchains/$name"

  cp -a "$from/go/go" "$tree/go/usr/local/go"
  cp -L --remove-destination "$from"/go/bin/{go,gofmt} "$tree/go/usr/local/go/bin/"
  cp "$from"/uv/bin/{uv,uvx} "$tree/uv/"
  npm install --global --prefix "$from/bun" --ignore-scripts --loglevel=error \
    "@oven/bun-linux-$([ "$(uname -m)" = x86_64 ] && echo x64-baseline || echo aarch64)" >&2
  cp "$from"/bun/lib/node_modules/@oven/*/bin/bun "$tree/bun/usr/local/bin/"

  # As in the official image, what is on the path is only a proxy for the toolchain under RUSTUP_HOME.
  cp -a "$from"/rust/{bin,lib} "$rustup/toolchains/$name/"
  printf 'default_toolchain = "%s"\n' "$name" >"$rustup/settings.toml"
  printf '#!/bin/sh\nexec "${RUSTUP_HOME:?}/toolchains/%s/bin/${0##*/}" "$@"\n' "$name" |
    install -m 755 /dev/stdin "$tree/rust/usr/local/cargo/bin/rustup"
  for name in cargo rustc rustdoc; do ln -s rustup "$tree/rust/usr/local/cargo/bin/$name"; done

  set -- "${TOOLCHAIN_IMAGES[@]}"
  for name in go rust bun uv; do
    tar -C "$tree/$name" -c . | lab_docker import - "$1" >/dev/null
    shift
  done
  # The native engine's tests take these for the host's own toolchains.
  rm -rf "$from"
  mv "$tree" "$from"
  lab_docker save "${TOOLCHAIN_IMAGES[@]}" >"$toolchains_tarball.new"
  mv "$toolchains_tarball.new" "$toolchains_tarball"
}

conda_files() {
  local name=$1
  shift
  rm -rf "${cache:?}/toolchains/$name"
  micromamba create -y -q -r "$cache/mamba" -p "$cache/toolchains/$name" -c conda-forge "$@" >&2
}
