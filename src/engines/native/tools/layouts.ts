// How version managers and installers lay out their folders, and which parts of each a program needs in order to run.
import { basename, join } from 'node:path';

export interface Layout {
  /** `has` tells whether the folder has entries of all these names. */
  matches(folder: string, has: (...names: string[]) => boolean): boolean;
  /** The entries that come along. Without this, all of them. A part with a slash lies deeper, and `*` is any name. */
  parts?: string[];
  /** Folders that hold one installed version each. */
  versions?: string[];
  /** Holds only packages as their makers published them, so nothing in it is checked for credentials. */
  isStore?: boolean;
  /** The variable that tells the manager where this folder is. */
  variable?(folder: string): string;
}

/** What `./configure --prefix` fills, apart from `bin`, and apart from `etc` and `var`, which are the user's. */
export const PREFIX_PARTS = ['lib', 'lib64', 'libexec', 'include', 'share'];

/** Directories that hold many tools. Of the directories above a program, the outermost match is mounted. */
export const MANAGERS: Layout[] = [
  { matches: (folder) => ['/nix/store', '/gnu/store'].includes(folder), isStore: true },
  // Homebrew.
  { matches: (_, has) => has('Cellar', 'opt'), parts: ['Cellar', 'opt', 'bin', 'sbin', 'etc', ...PREFIX_PARTS] },
  // rbenv and its descendants: pyenv, nodenv, goenv, jenv and more.
  {
    matches: (_, has) => has('shims', 'versions'),
    parts: ['bin', 'libexec', 'shims', 'versions', 'version', 'plugins', '*env.d'],
    versions: ['versions/*', 'plugins/*'],
    variable: (folder) => `${basename(folder).replace(/\W/g, '').toUpperCase()}_ROOT`,
  },
  // mise and asdf.
  {
    matches: (folder, has) => has('installs') && (has('shims') || /mise|asdf/.test(basename(folder))),
    parts: ['installs', 'shims', 'plugins', 'migrations', 'bin', 'lib', 'libexec', 'version.txt'],
    versions: ['installs/*/*', 'plugins/*'],
    variable: (folder) => (/asdf/.test(basename(folder)) ? 'ASDF_DATA_DIR' : 'MISE_DATA_DIR'),
  },
  {
    matches: (folder, has) => /volta/.test(basename(folder)) && has('bin', 'tools'),
    parts: ['bin', 'tools', 'layout.v*'],
    versions: ['tools/image/*/*'],
    variable: () => 'VOLTA_HOME',
  },
  {
    matches: (_, has) => has('toolchains', 'settings.toml'),
    parts: ['toolchains', 'settings.toml', 'update-hashes'],
    versions: ['toolchains/*'],
    variable: () => 'RUSTUP_HOME',
  },
  // pnpm's home. Since pnpm 11, global packages are symlinks into the store.
  {
    matches: (folder, has) => /^\.?pnpm/.test(basename(folder)) && (has('global') || has('.tools') || has('nodejs')),
    parts: ['global', '.tools', 'nodejs', 'store/*/links'],
  },
  { matches: (folder) => basename(folder) === 'node_modules', isStore: true },
];

/** Where nvm, fnm, SDKMAN, uv, RVM, chruby, opam and GHCup keep one version of one tool. */
const VERSION_FOLDER =
  /\/(versions\/node|candidates\/[^/]+|uv\/python|\.?rubies|rvm\/gems|\.opam|ghcup\/(ghc|hls))\/[^/]+$|\/node-versions\/[^/]+\/installation$/;

/**
 * Directories that hold one tool. The innermost match is mounted, since a conda environment lies inside conda's own
 * directory.
 */
export const INSTALLATIONS: Layout[] = [
  { matches: (_, has) => has('conda-meta') },
  // A virtual environment, as `uv tool` and pipx make. `python -m venv .` makes one in a project's own folder.
  {
    matches: (_, has) => has('pyvenv.cfg'),
    parts: ['bin', ...PREFIX_PARTS, 'pyvenv.cfg', 'CACHEDIR.TAG', '.gitignore', '.lock', 'uv-receipt.toml', 'pipx_*'],
  },
  { matches: (folder) => VERSION_FOLDER.test(folder) },
  // Go, a JDK, Maven, a RubyGems home and .NET.
  { matches: (_, has) => has('VERSION', 'bin', 'pkg', 'src') },
  { matches: (_, has) => has('release', 'bin', 'lib') },
  { matches: (_, has) => has('bin', 'boot', 'conf', 'lib') },
  { matches: (_, has) => has('gems', 'specifications') },
  {
    matches: (_, has) => has('dotnet', 'host', 'shared'),
    parts: ['dotnet', 'host', 'shared', 'sdk*', 'packs', 'templates'],
  },
];

/** For a folder that is known to hold one tool and nothing else. */
export const WHOLE: Layout = { matches: () => true };

/** The folder of each manager whose program can lie anywhere, by that program's name. */
export function managerHomes(env: NodeJS.ProcessEnv, userHome: string): Record<string, string> {
  return {
    mise: env.MISE_DATA_DIR || join(env.XDG_DATA_HOME || join(userHome, '.local/share'), 'mise'),
    asdf: env.ASDF_DATA_DIR || join(userHome, '.asdf'),
    pyenv: env.PYENV_ROOT || join(userHome, '.pyenv'),
    rbenv: env.RBENV_ROOT || join(userHome, '.rbenv'),
    rustup: env.RUSTUP_HOME || join(userHome, '.rustup'),
  };
}
