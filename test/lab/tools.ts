// Where the real tools are that test/lab/setup/tools.sh installs. The lab installs them for tests that import this file.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { skipWithout } from './micromamba.ts';
import { type Registry, serveNpm, servePypi } from './registries.ts';
import type { World } from './world.ts';

/** Each tool's prefix in the lab's cache. `python` is 3.12, and also has `pre-commit` and `pipx`. `pnpm` is 12. */
export type Tool = 'git' | 'jj' | 'mise' | 'pnpm' | 'pnpm-10' | 'python' | 'rbenv' | 'ruby' | 'uv' | OtherRelease;
/** Releases that differ from this machine's in a way that has broken sandy. npm 12 needs that Node 26. */
type OtherRelease = 'node-24.12' | 'node-26' | 'npm-12' | 'pnpm-11' | 'tmux-3.2';

/** Debian's Maven plugins and JUnit, laid out as a repository. `java`, `mvn` and `chromium` are in /usr/bin. */
export const MAVEN_REPOSITORY = '/usr/share/maven-repo';

/** A project's `.sandy/Dockerfile` that adds those three and rustup. The lab has built it on the image with no toolchains. */
export const PROJECT_DOCKERFILE = readFileSync(new URL('setup/project.Dockerfile', import.meta.url), 'utf8');

const NPM_HOST = 'npm.example.com';

/** The folder that holds the tool's `bin`. */
export function toolPrefix(tool: Tool | 'tarballs' | 'wheels'): string {
  const prefix = join(process.env.SANDY_LAB_CACHE ?? '', 'tools', tool);
  skipWithout(tool);
  if (!existsSync(prefix)) throw new Error(`The lab has no ${tool}. Put SANDY_LAB_TOOLS=1 before ./scripts/lab.`);
  return prefix;
}

/** Puts these tools first on the world's PATH, in this order. */
export function useTools(w: World, ...tools: Tool[]): void {
  w.env.PATH = [...tools.map((tool) => join(toolPrefix(tool), 'bin')), w.env.PATH].join(':');
}

/** Gives the world the Go, Rust, uv and Bun that the stand-in toolchain images have. */
export function useToolchains(w: World): void {
  skipWithout('toolchains');
  const own = join(process.env.SANDY_LAB_CACHE ?? '', 'toolchains');
  const folders = ['go/usr/local/go/bin', 'rust/usr/local/cargo/bin', 'uv', 'bun/usr/local/bin'];
  w.env.PATH = [...folders.map((folder) => join(own, folder)), w.env.PATH].join(':');
  w.env.RUSTUP_HOME = join(own, 'rust/usr/local/rustup');
}

/** Starts a registry with pnpm, husky, lefthook, playwright-core, is-number, is-odd and ms. */
export function serveNpmPackages(w: World): Promise<Registry> {
  return serveNpm(w, NPM_HOST, toolPrefix('tarballs'));
}

/** Names that registry in the world's ~/.npmrc. */
export function useNpmSettings(w: World): void {
  w.env.npm_config_registry = undefined;
  w.write('.npmrc', `registry=https://${NPM_HOST}/\ncafile=${w.env.SANDY_CA_CERTS}\n`);
}

/** Both of the above. */
export function useNpmRegistry(w: World): Promise<Registry> {
  useNpmSettings(w);
  return serveNpmPackages(w);
}

/** Starts an index with pre-commit and its dependencies. Its URL is what `--index-url` takes. */
export async function usePythonIndex(w: World): Promise<Registry> {
  const registry = await servePypi(w, 'pypi.example.com', toolPrefix('wheels'));
  w.env.SSL_CERT_FILE = w.env.SANDY_CA_CERTS;
  return { ...registry, url: `${registry.url}simple/` };
}

/** Runs the real `uv tool install pre-commit` on the host, with no index, and puts ~/.local/bin first on PATH. */
export async function installPreCommit(w: World, python = '/usr/bin/python3'): Promise<void> {
  const uv = join(toolPrefix('uv'), 'bin/uv');
  const from = ['--no-index', '--find-links', toolPrefix('wheels'), '--python', python];
  const { code, stderr } = await w.run([uv, 'tool', 'install', ...from, 'pre-commit']);
  if (code !== 0) throw new Error(`uv tool install failed: ${stderr}`);
  w.env.PATH = `${join(w.home, '.local/bin')}:${w.env.PATH}`;
}
