// The checkpoints of real runs. test/integration/checkpoints has the rules.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { GIT_STATE, picture, REPOSITORY, shellIn } from '../../integration/checkpoints/kit.ts';
import { DOCKER, liveSandbox, NATIVE, NATIVE_USER, on, PODMAN, smallDisk, type World, world } from '../../lab/index.ts';
import { inside, killSupervisor } from '../workspace/kit.ts';

const AT_WORK = `${REPOSITORY}
  git switch -qc side; echo side >side.txt; git add -A; git commit -qm Side; git switch -q main
  echo stashed >a.txt; git stash -q; echo staged >a.txt; git add a.txt; echo edited >>a.txt
  echo draft >notes.txt; echo KEY=1 >.env; mkdir node_modules; echo x >node_modules/x.js
  git config --global safe.directory '*'`;
const RUIN = `git reset -q --hard; git clean -qfdx; git branch -qD side; git stash clear
  git reflog expire --expire=now --all; git gc -q --prune=now`;

function project(w: World, script = AT_WORK) {
  const cwd = w.workspace('app');
  const sh = shellIn(w, cwd, 'user');
  sh(script);
  return { cwd, sh, sandy: (...args: string[]) => w.sandy(args, { cwd }) };
}

test.each([DOCKER, PODMAN, NATIVE_USER])('a ruined project is summed up and brought back, on $name', async (setup) => {
  const w = on(setup, world());
  const { cwd, sh, sandy } = project(w);
  const { node_modules: _, 'node_modules/x.js': __, ...files } = picture(cwd);
  const before = sh(GIT_STATE);

  const { code, stderr } = await inside(w, cwd, RUIN);
  expect(code, stderr).toBe(0);
  expect(stderr).toMatch(/skip node_modules\/.*Files: 1 modified, 2 deleted.*branch side deleted.*sandy --undo/s);
  expect((await sandy('--diff', '--stat')).stdout).toMatch(/^D .* \.env .*\nM .* a\.txt\nD .* notes\.txt\n/);

  expect(await sandy('--undo', '--yes')).toMatchObject({ code: 0, stderr: '' });
  expect([picture(cwd), sh(GIT_STATE)]).toEqual([files, before]);
  expect(await sandy('--exec', 'git', 'status', '-s')).toMatchObject({ code: 0, stderr: '' });
});

test("a writable mount is named as not covered, once, and a linked worktree's git directory is not", async () => {
  const w = on(NATIVE, world());
  project(w).sh('git worktree add -q ../second');
  const [cwd, data, docs] = [join(w.home, 'second'), w.workspace('data'), w.workspace('docs')];
  const launch = async () => (await inside(w, cwd, 'true', { SANDY_MOUNTS: `${data}:rw,${docs}` })).stderr;
  expect((await launch()).match(/\S+ is mounted writable/g)).toEqual([`${data} is mounted writable`]);
  expect(await launch()).toBe('');
});

test('a live run is shown and not undone, and a crash loses neither checkpoint', async () => {
  const w = on(NATIVE, world());
  const { cwd, sh, sandy } = project(w, REPOSITORY);
  const box = await liveSandbox(w, cwd);
  await box.sh('echo first >a.txt');
  expect((await sandy('--save-checkpoint')).stdout).toBe('Saved as checkpoint 2.\n');
  await box.sh('echo second >a.txt');
  expect((await sandy('--diff')).stdout).toContain('-one\n+second\n');
  expect((await sandy('--diff', '--from', '2')).stdout).toContain('-first\n+second\n');
  expect(await sandy('--undo', '--yes')).toMatchObject({ code: 1, stderr: expect.stringContaining('can still write') });
  expect(sh('cat a.txt')).toBe('second');

  await killSupervisor(w, cwd);
  expect((await sandy('--undo', '--from', '2', '--yes')).stdout).toContain('as after a crash');
  expect(sh('cat a.txt')).toBe('first');
  expect((await sandy('--undo', '--from', '1', '--yes')).code).toBe(0);
  expect(sh('git status --porcelain')).toBe('');
});

test('on a terminal the diff is coloured, paged and safe, and an undo asks', async () => {
  const w = on(NATIVE, world());
  const { cwd, sh } = project(w, REPOSITORY);
  await inside(w, cwd, String.raw`printf '\033]0;title\007\033[2J\n' >a.txt`);
  const paged = join(w.home, 'paged');
  expect(await w.terminal(['--diff'], { cwd, env: { PAGER: `cat >${paged}` } }).exited()).toBe(0);
  expect(readFileSync(paged, 'utf8')).toContain(
    '\x1b[31m-one\x1b[m\n\x1b[32m+\\u001b]0;title\\u0007\\u001b[2J\x1b[m\n',
  );

  for (const [answer, status] of [
    ['n', ' M a.txt'],
    ['y', ''],
  ]) {
    const terminal = w.terminal(['--undo'], { cwd });
    await terminal.waitFor(/M a\.txt.*Go ahead\?/s);
    terminal.type(`${answer}\r`);
    expect([await terminal.exited(), sh('git status --porcelain')]).toEqual([0, status]);
  }
});

test('a checkpoint that fails is a warning before the agent starts', async () => {
  const w = on(NATIVE, world());
  const { cwd } = project(w, 'head -c 30000000 /dev/urandom >data');
  smallDisk(w, join(w.sandyHome, 'checkpoints'), 16);
  const { code, stderr } = await inside(w, cwd, 'echo started >&2');
  expect([code, stderr]).toEqual([0, expect.stringMatching(/No checkpoint was taken.*space.*started/s)]);
});

test('the operator can turn checkpoints off, and a workspace cannot without approval', async () => {
  const w = on(NATIVE, world());
  const { cwd, sandy } = project(w, 'true');
  expect(await inside(w, cwd, 'touch one', { SANDY_CHECKPOINTS: '0' })).toMatchObject({ code: 0, stderr: '' });
  expect(JSON.parse((await sandy('--checkpoints', '--json')).stdout).checkpoints).toEqual([]);

  w.write(join(cwd, '.sandy/config'), 'SANDY_CHECKPOINTS=0\n');
  expect((await inside(w, cwd, 'touch two')).stderr).toMatch(/SANDY_CHECKPOINTS.*Files: 1 added/s);
});

test("an apply during a run hides none of that run's changes, and is not counted among them", async () => {
  const w = on(NATIVE, world());
  const { cwd, sandy } = project(w, REPOSITORY);
  await sandy('--task', 'fix', '--exec', 'touch', 'new.txt');
  const box = await liveSandbox(w, cwd);
  await box.sh('rm list.txt');
  expect((await sandy('--task', 'fix', '--apply', '--yes')).code).toBe(0);

  const whole = /^D .* list\.txt\n1 file changed/;
  expect((await sandy('--diff', '--stat')).stdout).toMatch(whole);
  expect((await box.end()).stderr).toMatch(/Files: 1 deleted\n.*--undo --from 1\n/s);
  expect((await sandy('--diff', '--stat')).stdout).toMatch(whole);
});
