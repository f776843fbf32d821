import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { until, type World, world } from '../../lab/index.ts';

const ROOT = join(import.meta.dirname, '../../..');

const MODULE = `
import { stateFolder } from './common/state-folder.ts';

export const toy = {
  name: 'toy',
  title: 'Toy',
  install: { image: 'sandy-toy', package: 'toy-agent', command: 'toy' },
  features: [],
  probeOrder: [],
  hosts: [],
  hostFiles: {},
  login: { stored: 'toy/login', path: '.toy/login' },
  plan: (input) => ({
    mounts: [stateFolder(input, 'toy', '.toy')],
    env: {}, secretEnv: {}, options: {}, seeds: {}, warnings: [],
    signIn: { source: 'nothing', hint: '' },
  }),
  inside: async () => ({
    seed: () => [],
    command: ({ args }) => ['toy', ...args],
    state: async (pane) => ((await pane.screen()).includes('toy>') ? 'ready' : 'starting'),
    notify: async (pane, text) => (await pane.paste(text), await pane.pressEnter(), { outcome: 'taken' }),
  }),
};`;

const PROGRAM = `#!/bin/sh
[ "$1" != -p ] || exec echo "toy says $2"
while echo 'toy>' && read -r line; do echo "$line" >>heard; done`;

/** Builds a sandy whose source has one more module, and that module's name in the list of agents. */
async function sandyWithToy(w: World) {
  const copy = join(w.root, 'copy');
  for (const name of ['src', 'scripts', 'package.json'])
    cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  w.write(join(copy, 'src/agents/toy.ts'), MODULE);
  const list = join(copy, 'src/agents/index.ts');
  w.write(list, `import { toy } from './toy.ts';\n${readFileSync(list, 'utf8').replace('grok];', 'grok, toy];')}`);
  expect(await w.run([process.execPath, join(copy, 'scripts/build.mjs')])).toMatchObject({ code: 0 });
  return (cwd: string, ...args: string[]) => w.run([process.execPath, join(copy, 'dist/sandy.cjs'), ...args], { cwd });
}

async function publishToy(w: World) {
  const manifest = { name: 'toy-agent', version: '1.0.0', bin: { toy: 'toy' } };
  w.write('pack/package/package.json', JSON.stringify(manifest));
  w.write('pack/package/toy', PROGRAM, 0o755);
  const tarball = (await w.run(['tar', '-cz', '-C', 'pack', 'package'])).stdoutBytes;
  const versions = { '1.0.0': { ...manifest, dist: { tarball: 'https://npm.example.com/toy.tgz' } } };
  const listing = JSON.stringify({ name: manifest.name, 'dist-tags': { latest: '1.0.0' }, versions });
  await w.host('npm.example.com').serve(({ url }, response) => response.end(url?.endsWith('.tgz') ? tarball : listing));
  w.env.npm_config_registry = 'https://npm.example.com/';
}

test('a sixth agent is one module: it installs, answers, starts in the background and takes a handoff', async () => {
  const w = world({ env: { SANDY_ENGINE: 'native', SANDY_AGENT: 'toy', SANDY_HANDOFF_AUTO_TURN: '1' } });
  const [a, b] = [w.workspace('a'), w.workspace('b')];
  await publishToy(w);
  expect((await w.sandy(['-p', 'hi'], { cwd: a })).stderr).toContain('no agent named "toy"');

  const sandy = await sandyWithToy(w);
  expect(await sandy(a, '-p', 'hi')).toMatchObject({ code: 0, stdout: 'toy says hi\n' });
  await sandy(a, '--pair', b);
  w.defer(() => sandy(b, '--stop'));
  expect(await sandy(b, '--start')).toMatchObject({ code: 0 });
  const id = (await sandy(a, '--exec', 'sh', '-c', 'echo hi | sandy-handoff send --to b --topic t')).stdout.trim();
  await until(async () => (await w.run(['cat', join(b, 'heard')])).stdout.includes(`Handoff ${id} arrived`));
});
