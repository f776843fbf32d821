// A short run of `npm run kills` on the native engine.
import { expect, test } from 'vitest';
import { killDuring } from '../../faults/kills.ts';
import { OPERATIONS } from '../../faults/operations/index.ts';
import { Scene } from '../../faults/scene.ts';
import { NATIVE, on, world } from '../../lab/index.ts';

test.each(Object.keys(OPERATIONS))(
  'a SIGKILL during %s loses, doubles, loosens and leaves nothing',
  { timeout: 300_000 },
  async (operation) => {
    expect(await killDuring(operation, NATIVE, 1, 1)).toEqual({ faults: 1, failures: [] });
  },
);

test('the checks notice a looser policy and what a crash left', async () => {
  const scene = await Scene.open(on(NATIVE, world()));
  const cwd = scene.project('app');
  await scene.expectPolicy(cwd);
  await scene.expectNothingAfterGc();
  scene.w.write(`${cwd}/.sandy-1-a.tmp`, '');
  await expect(scene.expectNothingAfterGc()).rejects.toThrow('.sandy-1-a.tmp');
  scene.w.write('.sandy/config', 'SANDY_EGRESS_STRICT=1\n');
  await expect(scene.expectPolicy(cwd)).rejects.toThrow('hidden secret');
  scene.w.write('.sandy/config', 'SANDY_HIDE=.env\n');
  await expect(scene.expectPolicy(cwd)).rejects.toThrow('the network is open');
});
