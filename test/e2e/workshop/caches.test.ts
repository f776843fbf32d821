import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { DOCKER, ENGINES, NATIVE, on, type World, world } from '../../lab/index.ts';
import { toolPrefix, useNpmRegistry, useTools } from '../../lab/tools.ts';

const CACHES = ['.cache/pip', '.npm', '.m2/repository', '.gradle/caches', '.yarn/berry', '.local/share/pnpm/store'];

test.each(ENGINES)("caches last for one project on $name, and are never the host's", async (setup) => {
  const w = on(setup, world());
  for (const cache of CACHES) w.write(`${cache}/of-the-host`, '');
  const sh = async (name: string, script: string) =>
    (await w.sandy(['--exec', 'sh', '-c', `cd; ${script}`, 'sh', ...CACHES], { cwd: w.workspace(name) })).stdout;
  await sh('app', 'for cache; do mkdir -p $cache && touch $cache/kept; done; touch lost');
  const list = 'for cache; do ls $cache; done; ls lost';
  expect(await sh('app', list)).toBe('kept\n'.repeat(CACHES.length));
  expect(await sh('other', list)).toBe('');
  for (const cache of CACHES) expect(readdirSync(join(w.home, cache))).toEqual(['of-the-host']);

  await sh('app', 'rm -rf .cache/sandy && touch .cache/sandy');
  expect(await sh('app', 'mkdir .m2 && echo usable')).toBe('usable\n');
});

test('npm installs from its cache in the next launch, with no registry', async () => {
  const w = on(NATIVE, world());
  await useNpmRegistry(w);
  const cwd = w.workspace('app', { files: { 'package.json': '{}' } });
  const sh = (script: string) => w.sandy(['--exec', 'sh', '-c', script], { cwd });
  expect(await sh('npm install --no-audit ms && rm -r node_modules')).toMatchObject({ code: 0 });
  expect(await sh('npm ci --offline --no-audit && test -d node_modules/ms')).toMatchObject({ code: 0 });
});

const PLACES: Record<string, (w: World) => string> = {
  'its usual place': (w) => w.workspace('app'),
  PNPM_HOME(w) {
    w.env.PNPM_HOME = join(w.root, 'pnpm home');
    return w.workspace('app');
  },
  'a place that its settings name'(w) {
    w.write('.config/pnpm/rc', `store-dir=${w.home}/stores/a\n`);
    w.write('.config/pnpm/config.yaml', `storeDir: ${w.home}/stores/a\n`);
    return w.workspace('app');
  },
  "the top of the project's own disk"(w) {
    const disk = join(w.root, 'disk');
    mkdirSync(disk);
    execFileSync('mount', ['-t', 'tmpfs', 'none', disk]);
    w.defer(() => execFileSync('umount', [disk]));
    mkdirSync(join(disk, 'work/app'), { recursive: true });
    return join(disk, 'work/app');
  },
};

// The lab's Docker runs outside the mount namespace in which a test can make a disk.
const PNPM_CASES = (['pnpm', 'pnpm-10'] as const).flatMap((tool) =>
  Object.keys(PLACES).flatMap((place, index) =>
    [NATIVE, ...(index < 2 && tool === 'pnpm' ? [DOCKER] : [])].map((setup) => ({ tool, place, setup })),
  ),
);

test.each(PNPM_CASES)(
  '$tool adds on the host and on $setup.name in turn, with its store in $place',
  async ({ tool, place, setup }) => {
    const w = on(setup, world());
    useTools(w, tool);
    await useNpmRegistry(w);
    const cwd = PLACES[place](w);
    w.write(join(cwd, 'package.json'), '{"name":"app"}');
    // An image has no pnpm, so the project brings the same one along.
    execFileSync('cp', ['-a', toolPrefix(tool), join(cwd, '.tools')]);
    const onHost = (...args: string[]) => w.run(['pnpm', ...args], { cwd });
    const inside = (...args: string[]) => w.sandy(['--exec', '.tools/bin/pnpm', ...args], { cwd });
    const succeeds = ({ code, stdout, stderr }) => expect(code, stdout + stderr).toBe(0);

    succeeds(await onHost('add', 'ms'));
    const store = (await onHost('store', 'path')).stdout.trim();
    const storedFiles = () => readdirSync(join(store, 'files'), { recursive: true }).sort();
    const before = storedFiles();
    succeeds(await inside('add', 'is-number'));
    expect(storedFiles()).toEqual(before);
    expect(readFileSync(join(cwd, 'node_modules/.modules.yaml'), 'utf8')).toContain(store);
    succeeds(await onHost('add', 'is-odd'));
    succeeds(await w.run(['node', '-e', 'for (const name of ["ms", "is-number", "is-odd"]) require(name)'], { cwd }));
    expect(existsSync(join(cwd, '.pnpm-store', basename(store)))).toBe(false);
  },
);
