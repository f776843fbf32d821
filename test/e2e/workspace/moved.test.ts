import { existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { within } from '../../../src/shared/waiting.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { lockDir } from '../../../src/store/layout.ts';
import { withLock } from '../../../src/store/lock.ts';
import { DOCKER, leftovers, liveSandbox, NATIVE, on, until, world } from '../../lab/index.ts';
import { expectHostGitIsSafe, inside, killSupervisor, PLANT } from './kit.ts';

test.each([
  { setup: NATIVE, moved: 'projects/app' },
  { setup: DOCKER, moved: 'projects' },
])('the sandbox ends when $moved is moved, and the new place is swept, on $setup.name', async ({ setup, moved }) => {
  const w = on(setup, world());
  const cwd = w.workspace('projects/app', { git: true });
  const now = cwd.replace(moved, 'elsewhere');
  const plant = 'cp -r .git evil; rm evil/HEAD; config evil/config; echo up; until [ -e go ]; do sleep 0.05; done';
  const running = w.spawn(['--exec', 'bash', '-c', `${PLANT}\n${plant}; echo ../evil >.git/commondir; sleep 100`], {
    cwd,
  });
  await running.waitFor(/up/);
  // Stopped, so that the agent is sure to plant before sandy can notice the move.
  running.kill('SIGSTOP');
  renameSync(join(w.home, moved), join(w.home, 'elsewhere'));
  w.write(join(now, 'go'), '');
  await until(() => existsSync(join(now, '.git/commondir')));
  running.kill('SIGCONT');
  const { code, stderr } = await running.done;
  expect([code === 0, stderr]).toEqual([false, expect.stringContaining(`was moved to ${now}`)]);
  expectHostGitIsSafe(w, now);
  expect(await leftovers(w)).toEqual([]);
});

test.each([
  { setup: NATIVE, fate: 'lives' },
  { setup: DOCKER, fate: 'was killed' },
])('a fresh clone is never taken for a deleted workspace whose supervisor $fate', async ({ setup, fate }) => {
  const w = on(setup, world());
  await w.model(() => ({ text: 'An answer' }));
  w.defer(() => w.sandy(['--stop-all', '--yes']));
  const cwd = w.workspace('app', { git: true });
  const deleteWorkspace = async () => {
    if (fate === 'was killed') await killSupervisor(w, cwd);
    rmSync(cwd, { recursive: true });
  };
  expect((await w.sandy(['--start'], { cwd })).code).toBe(0);
  await deleteWorkspace();
  w.workspace('app', { git: true, files: { fresh: 'the new clone' } });
  w.git(cwd, 'config', 'core.sshCommand', 'ssh');
  expect((await w.sandy(['--start'], { cwd })).code).toBe(0);
  expect((await inside(w, cwd, 'cat fresh')).stdout).toBe('the new clone');
  expect(w.git(cwd, 'config', 'core.sshCommand')).toBe('ssh');

  await deleteWorkspace();
  expect(await w.sandy(['--stop', '--workspace', cwd])).toMatchObject({ code: 0 });
  expect(await leftovers(w)).toEqual([]);
});

test('--stop counts a sandbox that is at the last step of ending with its workspace', async () => {
  const w = on(NATIVE, world());
  w.defer(() => w.sandy(['--stop-all', '--yes']));
  const cwd = w.workspace('app', { git: true });
  expect((await w.sandy(['--start'], { cwd })).code).toBe(0);
  rmSync(cwd, { recursive: true });
  const folder = lockDir(w.sandyHome, identifySandbox(cwd).id);
  await until(() => !existsSync(folder));
  // This process stands for a supervisor that has dropped its record and still has the lock.
  const stopping = await withLock(folder, { waiting() {} }, async () => {
    const running = w.spawn(['--stop', '--workspace', cwd]);
    await within(1500, running.done);
    return running;
  });
  expect(await stopping.done).toMatchObject({ code: 0 });
});

test('a workspace that was moved after a crash is swept by the first launch in its new place', async () => {
  const w = on(NATIVE, world());
  const box = await liveSandbox(w, w.workspace('projects/app', { git: true }));
  await box.sh(`${PLANT}\nrepo sub; config sub/.git/config`);
  box.supervisor.kill('SIGKILL');
  await box.supervisor.done;
  const cwd = join(w.home, 'renamed');
  renameSync(box.cwd, cwd);
  expect((await inside(w, cwd, 'true')).code).toBe(0);
  expectHostGitIsSafe(w, join(cwd, 'sub'));
  expect(await leftovers(w)).toEqual([]);
});
