import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { NATIVE_USER, on, type Result, sharedWorld, type World, world } from '../../lab/index.ts';
import { DIFFERENCES, type Difference } from './differences.ts';
import { bash, checkOut, type Project, SANDBOXES } from './kit.ts';
import { observe } from './observe.ts';

const PROJECT: Omit<Project, 'jobs'> = {
  files: {
    '.github/workflows/ci.yml': 'on: release\n',
    'tool/package.json': '{ "name": "greet", "version": "1.0.0", "bin": "greet" }',
    'tool/greet': '#!/bin/sh\necho hello\n',
    '.gitignore': '.venv\n',
  },
  equip(w) {
    w.git(w.home, 'config', '--global', 'alias.hello', '!echo hello');
    w.write('notes.txt', 'my notes\n');
    w.write('bin/my-tool', '#!/bin/sh\necho my tool\n', 0o755);
    w.write('go/bin/linter', '#!/bin/sh\necho lint\n', 0o755);
    w.write('.npmrc', `prefix=${join(w.home, '.npm-global')}\n`);
    const folders = ['bin', 'go/bin', '.npm-global/bin'].map((folder) => join(w.home, folder));
    Object.assign(w.env, { USER: 'dev', STAGE: 'test', PATH: [...folders, w.env.PATH].join(':') });
  },
  setUp: `
    python3 -m venv --without-pip .venv; echo on the host >.venv/installed
    git switch -qc nightly; echo 'on: schedule' >.github/workflows/ci.yml; git commit -qam Nightly
    git switch -q main; echo 'on: push' >.github/workflows/ci.yml; git commit -qam 'On each push'`,
};

const lan = sharedWorld();
beforeAll(async () => {
  await lan.host('nas.example.com', 'lan').serve((_, response) => response.end('from the LAN'));
});

async function runExample(
  w: World,
  cwd: string,
  { example }: Difference,
  run: (argv: string[]) => Promise<Result>,
): Promise<string> {
  const merged = (script: string): string[] => bash({}, `exec 2>&1; ${script}`);
  const first = await run(merged(example.run));
  const second = example.thenOnHost ? await w.run(merged(example.thenOnHost), { cwd }) : undefined;
  return (first.stdout + (second?.stdout ?? '')).trim();
}

test.each(DIFFERENCES)('with no sandbox: $topic', async (difference) => {
  const w = on(NATIVE_USER, world());
  const cwd = await checkOut(w, PROJECT);
  expect(await runExample(w, cwd, difference, (argv) => w.run(argv, { cwd }))).toMatch(difference.example.outside);
});

describe.each(SANDBOXES)('$name', (setup) => {
  const w = on(setup, sharedWorld());
  const kind = setup.engine === 'native' ? 'native' : 'containers';
  let cwd = '';
  beforeAll(async () => {
    cwd = await checkOut(w, PROJECT);
  });

  test.each(DIFFERENCES.filter(({ only = kind }) => only === kind))('$topic', async (difference) => {
    const before = await observe(w, cwd, []);
    const said = await runExample(w, cwd, difference, (argv) => w.sandy(['--exec', ...argv], { cwd }));
    expect(said).toMatch(difference.example.inside);
    expect(said).not.toMatch(difference.example.outside);
    expect(await observe(w, cwd, [])).toEqual(before);
  });
});
