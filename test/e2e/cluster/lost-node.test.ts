import { expect, test } from 'vitest';
import { until } from '../../lab/index.ts';
import { clusterTask } from './kit.ts';

test('a task outlives its node: it goes on on the other, or waits if its volume cannot', {
  timeout: 240_000,
}, async () => {
  const { w, cwd, cluster, kubectl, sandy, output, live, pods } = await clusterTask();
  const box = await live();
  await output('echo before >>a.txt; git commit -qam Before; echo talk >~/.claude/talk; sync');
  const { nodeName } = (await pods())[0].spec;

  const template = w.write('pod.yaml', `spec:\n  nodeSelector:\n    kubernetes.io/hostname: ${nodeName}\n`);
  const env = { SANDY_KUBERNETES_STORAGE_CLASS: 'node-local', SANDY_KUBERNETES_TEMPLATE: template };
  const tied = (args: string[], more = {}) => w.sandy(['--task', 'tied', ...args], { cwd, env: more });
  expect(await tied(['--exec', 'sh', '-c', 'echo mirrored >>a.txt'], env)).toMatchObject({ code: 0 });
  const tiedBox = w.spawn(['--task', 'tied', '--exec', 'sh', '-c', 'echo newer >>a.txt; sync; echo up; cat'], {
    cwd,
    env: { SANDY_KUBERNETES_START_TIMEOUT: '6' },
  });
  await tiedBox.waitFor(/^up/m);

  // Otherwise the cluster may never learn that the pod ran, and its removal takes 40 s longer.
  await kubectl(['wait', '--for=condition=Ready', ...(await pods()).map(({ metadata }) => `pod/${metadata.name}`)]);
  w.defer(() => cluster.startNode(nodeName));
  await cluster.stopNode(nodeName);
  const ends = [box.supervisor, tiedBox].map(async (running) => {
    await running.waitFor(RegExp(`node ${nodeName} does not answer`), 120_000);
    running.kill('SIGTERM');
    return running.done;
  });
  const [, { stderr }] = await Promise.all(ends);

  expect((await sandy('--diff')).stdout).toContain('+before');
  const again = await live();
  expect((await pods()).map(({ spec }) => spec.nodeName === nodeName)).toEqual([false]);
  expect(await output('git log -1 --format=%s; cat ~/.claude/talk')).toBe('Before\ntalk\n');
  await again.end();

  expect(stderr).toMatch(RegExp(`volume is tied to the node ${nodeName}.*Bring that node back.*FETCH=0`, 's'));
  const offline = { SANDY_KUBERNETES_FETCH: '0' };
  expect((await tied(['--diff'], offline)).stdout).toMatch(/\+mirrored\n$/);
  expect((await tied(['--discard', '--dry-run'], offline)).stdout).toContain('since the last fetch');
  await cluster.startNode(nodeName);
  await until(async () => (await tied(['--diff'])).stdout.includes('+newer'), { timeoutMs: 90_000 });
});
