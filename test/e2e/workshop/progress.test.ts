// What a build shows, with a script in the place of `docker build`, so that nothing is built or pulled.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withFaulty } from '../../lab/faulty-engine.ts';
import { DOCKER, on, type Terminal, world } from '../../lab/index.ts';

/** A world whose engine has no image. `$HOME/calls` lists its pulls and builds. */
function building(build: string, settings = {}) {
  const w = on(DOCKER, world({ env: settings }));
  const script = `case $1 in
    image) exit 1 ;;
    pull) echo "$*" >>~/calls; exit ;;
    build) echo "$*" >>~/calls; echo raw log; ${build}; exit ;;
  esac`;
  Object.assign(w.env, withFaulty(w, 'docker', script));
  return { w, cwd: w.workspace('app') };
}

const linesOn = (terminal: Terminal) =>
  terminal
    .screen()
    .trim()
    .replace(/\d+ s *$/gm, 'N s')
    .replace(/:[0-9a-f]{16}/g, '')
    .split('\n');

test('on a terminal each step is one line, whose time runs until the step ends', async () => {
  const { w, cwd } = building('until [ -e ~/go ]; do sleep 0.05; done');
  // Narrower than a step's line, which would leave a copy behind at each redraw if it wrapped.
  const terminal = w.terminal(['--build-only'], { cwd, columns: 60 });
  await terminal.waitFor(/\[1\/2\] Building the base image .*… [1-9]\d* s/);
  w.write('go', '');
  expect(await terminal.exited()).toBe(0);
  expect(linesOn(terminal)).toEqual([
    '[sandy] [1/2] Building the base image (sandy-base)… N s',
    '[sandy] [2/2] Building the image for claude (sandy-claude-code)… N s',
    '[sandy] All that a launch needs is ready.',
  ]);
});

test('Ctrl-C cancels the step, and leaves no build context', async () => {
  const { w, cwd } = building('exec sleep 600');
  const terminal = w.terminal(['--build-only'], { cwd });
  await terminal.waitFor(/Building the base image/);
  terminal.press('C-c');
  expect(await terminal.exited()).toBe(130);
  expect(linesOn(terminal)).toEqual(['[sandy] [1/2] Building the base image (sandy-base)… cancelled after N s']);
  expect(existsSync(join(w.sandyHome, 'cache/build'))).toBe(false);
});

test("with no terminal the lines are plain, and the builder's log appears on failure or with -v", async () => {
  const { w, cwd } = building('[[ $* != *sandy-claude* ]] || { echo no such version >&2; exit 1; }');
  const { code, stdout, stderr } = await w.sandy(['--start'], { cwd });
  expect([code, stdout, stderr.match(/raw log/g)]).toEqual([1, '', ['raw log']]);
  expect(stderr).toMatch(/^\[sandy\] \[1\/2\] Building the base image .*…\n\[sandy\] \[1\/2\] Done in \d+ s\.$/m);
  expect(stderr).toMatch(/no such version\n(raw log\n)?\[sandy\] Error: Building the image for claude failed/);
  expect((await w.sandy(['--build-only', '-v'], { cwd })).stderr.match(/raw log/g)).toHaveLength(2);
});

test("the toolchains' images are pulled while the base builds, and agents build side by side", async () => {
  const awaits = (call: string) => `timeout 20 sh -c 'until grep -q -e "${call}" ~/calls; do sleep 0.05; done'`;
  const { w, cwd } = building(
    `case $* in
      *"--tag sandy-base:"*) ${awaits('pull.*golang')} ;;
      *"--tag sandy-claude"*) ${awaits('--tag sandy-codex')} ;;
    esac`,
    { SANDY_TOOLCHAINS: 'go', SANDY_AGENT: 'claude,codex' },
  );
  expect(await w.sandy(['--build-only'], { cwd })).toMatchObject({ code: 0 });
  const built = readFileSync(join(w.home, 'calls'), 'utf8').match(/(?<=--tag )[\w-]+/g) ?? [];
  expect([built.slice(0, 2), built.slice(4)]).toEqual([['sandy-base', 'sandy-base-go'], ['sandy-full']]);
});
