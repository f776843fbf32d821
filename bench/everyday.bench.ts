// What an agent does all day, on the native engine, so that both sides run the same programs on the same disk.
import { cpSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { NATIVE, on } from '../test/lab/engines.ts';
import { serveRepositories } from '../test/lab/git-server.ts';
import { liveSandbox } from '../test/lab/live.ts';
import type { Result } from '../test/lab/process.ts';
import { serveNpm } from '../test/lab/registries.ts';
import { SANDY, type World } from '../test/lab/world.ts';
import { compare, type Measure, type Samples } from './measure.ts';
import { makePackages, makeRepository, typeScriptProject } from './sample-projects.ts';

const ROUNDS = 7;
const PACKAGES = 500;
const COMPILER = ['typescript', '@typescript', '.bin/tsc'];

interface Job {
  /** Makes a workspace under this name. Each side has its own, so the sandbox's watch never sees the baseline's writes. */
  workspace(name: string): string;
  /** Removes what the last round left. It is not timed. */
  clean: string;
  command: string;
}

/** The same script in a live sandbox and on the host. The shell times the command, so joining the sandbox is left out. */
async function race(world: World, { workspace, clean, command }: Job): Promise<Samples> {
  const script = `set -e; ${clean}; sync -f .; TIMEFORMAT=%R; time { ${command}; } 2>&1`;
  const sample = ({ code, stdout, stderr }: Result): number => {
    if (code !== 0) throw new Error(`${command} exited with ${code}: ${stdout}${stderr}`);
    return 1000 * Number(stderr.trim().split('\n').at(-1));
  };
  const box = await liveSandbox(on(NATIVE, world), workspace('inside'));
  const authority = world.env.SANDY_CA_CERTS;
  const outside = { cwd: workspace('outside'), env: { NODE_EXTRA_CA_CERTS: authority, GIT_SSL_CAINFO: authority } };
  return compare(
    ROUNDS,
    async () => sample(await box.sh(script)),
    async () => sample(await world.run(['bash', '-c', script], outside)),
  );
}

export const measures: Measure[] = [
  {
    name: `everyday: npm ci of ${PACKAGES} packages, against no sandbox`,
    unit: 'ms',
    target: { of: 'ratio', atMost: 1.15 },
    async run(world) {
      const [host, tarballs] = ['npm.example.com', join(world.root, 'tarballs')];
      const files = makePackages(world, tarballs, `https://${host}/`, PACKAGES);
      // The machine's own settings may name a proxy or other authorities.
      world.env.npm_config_globalconfig = world.write('global.npmrc', '');
      world.env.npm_config_registry = (await serveNpm(world, host, tarballs)).url;
      return race(world, {
        workspace: (name) => world.workspace(name, { git: true, files }),
        clean: 'rm -rf node_modules "$(npm config get cache)/_cacache"',
        command: 'npm ci --no-audit',
      });
    },
  },
  {
    name: 'everyday: git clone over HTTPS, against no sandbox',
    unit: 'ms',
    target: { of: 'ratio', atMost: 1.15 },
    async run(world) {
      const root = join(world.root, 'repositories');
      makeRepository(world, join(root, 'library.git'), 3000, 3000);
      await world.host('git.example.com').serve((...exchange) => serveRepositories(root, undefined, ...exchange));
      return race(world, {
        workspace: (name) => world.workspace(name, { git: true, files: { 'README.md': 'An app.\n' } }),
        clean: 'rm -rf library',
        command: 'git clone -q https://git.example.com/library.git',
      });
    },
  },
  {
    name: 'everyday: build and test a TypeScript project, against no sandbox',
    unit: 'ms',
    target: { of: 'ratio', atMost: 1.05 },
    run(world) {
      const files = typeScriptProject(400);
      const installed = join(dirname(SANDY[1] ?? ''), '../node_modules');
      return race(world, {
        workspace(name) {
          const cwd = world.workspace(name, { git: true, files });
          for (const part of COMPILER)
            cpSync(join(installed, part), join(cwd, 'node_modules', part), { recursive: true, verbatimSymlinks: true });
          return cwd;
        },
        clean: 'rm -rf dist',
        command: 'npm run build && npm test',
      });
    },
  },
];
