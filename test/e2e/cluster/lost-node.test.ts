import { expect, test } from 'vitest';
import { clusterTask } from './kit.ts';

test('a task outlives its node, and goes on on the other', { timeout: 240_000 }, async () => {
  const { w, cluster, sandy, output, live, pods } = await clusterTask();
  const box = await live();
  await output('echo before >>a.txt; git commit -qam Before; echo talk >~/.claude/talk; sync');
  const { nodeName } = (await pods())[0].spec;
  w.defer(() => cluster.startNode(nodeName));
  await cluster.stopNode(nodeName);
  await box.supervisor.waitFor(RegExp(`node ${nodeName} does not answer`), 120_000);
  box.supervisor.kill('SIGTERM');
  await box.supervisor.done;

  expect((await sandy('--diff')).stdout).toContain('+before');
  const again = await live();
  expect((await pods()).map(({ spec }) => spec.nodeName === nodeName)).toEqual([false]);
  expect(await output('git log -1 --format=%s; cat ~/.claude/talk')).toBe('Before\ntalk\n');
  await again.end();
});
