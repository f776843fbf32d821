import { spawnSync } from 'node:child_process';
import { expect, test, vi } from 'vitest';
import { remount } from '../../../src/engines/native/remount.ts';
import { until, world } from '../../lab/index.ts';

vi.mock('node:child_process', { spy: true });

test.runIf(process.platform === 'linux')('a failed mount counts only while the sandbox lives', async () => {
  const w = world();
  const outer = w.spawnProgram(['sh', '-c', 'sleep 60 & echo $!; wait']);
  const init = Number(await until(() => outer.stdout()));
  const protect = () => remount(JSON.stringify({ 'child-pid': init }), '/app/.git/config', 'read-only', false);
  vi.mocked(spawnSync).mockReturnValue({ status: 1 });

  expect(protect()).toBe(false);
  process.kill(init);
  await outer.done;
  expect(protect()).toBe(true);
  expect(remount(undefined, '/app/.git/config', 'read-only', false)).toBe(false);
});
