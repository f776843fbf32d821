import { rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { until } from '../../lab/index.ts';
import { clusterTask, expireToken } from './kit.ts';

test("--gc, --discard and a reset remove only this SANDY_HOME's objects, and no work unasked", async () => {
  const { w, cwd, sandy, output, live, pods, list, copy } = await clusterTask();
  const claims = async () => (await list('pvc')).filter(({ metadata }) => !metadata.deletionTimestamp).length;
  const ofAnother = w.spawn(['--task', 'fix', '--exec', 'sh', '-c', 'echo up; cat'], {
    cwd,
    env: { SANDY_HOME: join(w.home, 'other') },
  });
  await ofAnother.waitFor(/^up/m);
  const box = await live();
  await output('echo unapplied >new.txt; touch ~/.claude/talk');
  await w.sandy(['--gc', '--yes']);
  expect(await pods()).toHaveLength(2);

  box.supervisor.kill('SIGKILL');
  await box.supervisor.done;
  let signIn = expireToken(w);
  expect(await sandy('--apply', '--yes')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/could not be fetched.*sign-in/s),
  });
  expect((await sandy('--discard', '--dry-run')).stdout).toContain('latest work lies on the volume claim');
  signIn();
  expect(await w.sandy(['--gc', '--yes'])).toMatchObject({ code: 0 });
  expect([(await pods()).length, await claims()]).toEqual([1, 2]);
  expect(await sandy('--discard')).toMatchObject({ code: 1, stdout: expect.stringContaining('1 added') });

  expect(await sandy('--reset-sandbox', '--yes')).toMatchObject({ code: 0 });
  expect(await claims()).toBe(1);
  expect(await output('cat new.txt; ls ~/.claude/talk 2>/dev/null || echo fresh')).toBe('unapplied\nfresh\n');

  signIn = expireToken(w);
  expect(await sandy('--discard', '--yes')).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('--gc removes it'),
  });
  expect(await w.sandy(['--gc', '--yes'])).toMatchObject({ code: 1, stderr: expect.stringContaining('sign-in') });
  signIn();
  expect((await w.sandy(['--gc', '--yes'])).stdout).toContain('of a discarded task');
  await until(async () => (await claims()) === 1);

  // A claim whose task was removed by hand may hold the only copy of its work.
  await output('true');
  await w.sandy(['--task', 'second', '--exec', 'true'], { cwd });
  rmSync(dirname(copy), { recursive: true });
  expect((await w.sandy(['--gc', '--yes'])).stderr).toMatch(/No task has the volume claim \S+-fix-/);
  expect(await claims()).toBe(3);
  ofAnother.child.stdin.end();
  expect((await ofAnother.done).code).toBe(0);
});
