# The tools that real projects use. test/lab/tools.ts tells tests where each is.
# Only Debian's packages land in /usr, because whatever is there is in every native sandbox.

tools=$cache/tools
TOOL_PACKAGES=(
  chromium default-jdk-headless junit4 libmaven-compiler-plugin-java libmaven-jar-plugin-java
  libmaven-resources-plugin-java libsurefire-java maven python3
)
# Each is a prefix's name, then what conda-forge installs there.
CONDA_TOOLS=(
  'git git>=2.48' 'jj jujutsu' 'mise mise' 'uv uv' 'ruby ruby=3.4' 'python python=3.12 pre-commit pipx'
  'node-24.12 nodejs=24.12' 'node-26 nodejs=26' 'tmux-3.2 tmux=3.2a'
)
npm_arch=$(node -p process.arch)
# What the lab's own npm registry serves.
NPM_PACKAGES=(
  pnpm@10.34.10 pnpm@12.30.1 "@pnpm/exe.linux-$npm_arch@12.30.1" husky@9.1.7 lefthook@2.3.3
  "lefthook-linux-$npm_arch@2.3.3" playwright-core@1.66.1 is-number@6.0.0 is-number@7.0.0 is-odd@3.0.1 ms@2.1.3
)

# True if the command runs the whole suite, or tests from a folder where test/lab/tools.ts is used.
wants_tools() {
  [ -z "${SANDY_LAB_TOOLS:-}" ] || return 0
  [[ $* == *vitest* ]] || return 1
  [[ $* == *test/e2e/* ]] || return 0
  local word
  for word in "$@"; do
    [[ $word == *test/e2e/* ]] || continue
    [ -d "$word" ] || word=$(dirname "$word")
    ! grep -rqsF lab/tools.ts "$word" || return 0
  done
  return 1
}

wants_parity() { [[ $* == *vitest* && ($* != *test/e2e/* || $* == *test/e2e/parity*) ]]; }

# The tests build the same Dockerfile, which then takes every step from Docker's cache and needs no registry.
prepare_project_image() {
  wants_parity "$@" || return 0
  local workspace=$run/project
  install -D -m 644 "$root/test/lab/setup/project.Dockerfile" "$workspace/.sandy/Dockerfile"
  build_only SANDY_ENGINE=docker SANDY_TOOLCHAINS=none SANDY_HOME="$run/project-home" SANDY_AUTO_APPROVE_PRIVILEGED=1
}

prepare_tools() {
  wants_tools "$@" || return 0
  has_micromamba || say "no micromamba, so the tests that use conda-forge's tools are skipped"
  with_cache_lock tools install_tools
}

install_tools() {
  local tool
  umask 022 # tests also run as an ordinary user
  mkdir -p "$tools/.done"
  install_packages "${TOOL_PACKAGES[@]}"
  install_once pack_npm_packages tarballs "${NPM_PACKAGES[@]}"
  install_once install_npm_tool pnpm pnpm@12.30.1
  install_once install_npm_tool pnpm-10 pnpm@10.34.10
  install_once unpack_rbenv rbenv
  has_micromamba || return 0
  for tool in "${CONDA_TOOLS[@]}"; do install_once install_conda_tool $tool; done
  PATH=$tools/node-26/bin:$PATH install_once install_npm_tool pnpm-11 pnpm@11.29.1
  PATH=$tools/node-26/bin:$PATH install_once install_npm_tool npm-12 npm@12
  install_once pack_wheels wheels pre-commit pip
}

# Runs `STEP FOLDER ARG...` to fill an empty folder, unless the same step has filled it before.
install_once() {
  local step=$1 name=$2 stamp=$tools/.done/$2
  [ "$(cat "$stamp" 2>/dev/null)" != "$*" ] || return 0
  say "installing $name"
  rm -rf "$stamp" "${tools:?}/$name"
  ("$step" "$tools/$name" "${@:3}") >&2
  chmod -R a+rX "$tools/$name"
  echo "$*" >"$stamp"
}

install_conda_tool() { micromamba create -y -q -r "$cache/mamba" -p "$1" -c conda-forge "${@:2}"; }

install_npm_tool() { (cd / && npm install --global --prefix "$1" --loglevel=error "$2"); }

pack_npm_packages() { mkdir "$1" && (cd "$1" && npm pack --silent "${@:2}" >/dev/null); }

# Unpacked, not installed, which would put a Ruby in /usr. Its `libexec` is what a clone in ~/.rbenv has.
unpack_rbenv() {
  mkdir "$1" && cd "$1"
  apt-get download -qq -o APT::Sandbox::User=root rbenv || { apt-get update -qq && apt-get download -qq rbenv; }
  dpkg-deb -x rbenv_*.deb package
  cp -r package/usr/lib/rbenv/libexec libexec
  mkdir bin && ln -s ../libexec/rbenv bin/rbenv
  rm -r package rbenv_*.deb
}

pack_wheels() { "$tools/python/bin/python" "$root/test/lab/setup/pack-wheels.py" "$@"; }
