// Each way to a fence, against a pod and a node that answer. The agent's container tries them, past its own resolver.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { BUSYBOX } from '../../lab/cluster.ts';
import { until } from '../../lab/index.ts';
import { EXAMPLES } from '../../lab/kubernetes.ts';
import { clusterTask } from './kit.ts';

const NO_CLASS = { SANDY_KUBERNETES_RUNTIME_CLASS: undefined };

/** An ordinary pod of another namespace that serves HTTP, and the addresses that it can reach. */
async function neighbourOf({ w, cluster }) {
  const namespace = await cluster.namespace(w, { podSecurity: 'baseline' });
  const kubectl = (...args: string[]) => cluster.kubectl(['-n', namespace, ...args]);
  await kubectl('run', 'next', '--image', BUSYBOX, '--', 'httpd', '-f', '-p', '8080');
  await kubectl('wait', '--for=condition=Ready', 'pod/next');
  const { podIP, hostIP } = JSON.parse(await kubectl('get', 'pod/next', '-o', 'json')).status;
  const api = (
    await kubectl('exec', 'next', '--', 'sh', '-c', 'echo $KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT')
  ).trim();
  const fetch = (url: string) => kubectl('exec', 'next', '--', 'sh', '-c', `timeout 2 wget -qO- ${url} 2>&1 || true`);
  return { targets: [`${podIP}:8080`, `${hostIP}:10250`, api], fetch };
}

/** Prints each target that takes a connection. */
const dial = (targets: string[]) =>
  `for it in ${targets.join(' ')}; do (timeout 1 bash -c ": </dev/tcp/\${it/:/\\/}" 2>/dev/null && echo $it) & done | sort; echo tried`;

test('with no fence no agent runs, and a network policy counts only where it is enforced', async () => {
  const task = await clusterTask({ ...NO_CLASS, SANDY_HOST_PORTS: '6001' });
  const { w, cluster, name, kubectl, sh, list, pods, live } = task;
  const { targets, fetch } = await neighbourOf(task);
  const refusal = async (why: RegExp) => {
    const { code, stdout, stderr } = await sh('echo ran');
    expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
    expect(stderr).toMatch(why);
    expect(stderr).toMatch(/RUNTIME_CLASS.*policy\.yaml.*FENCE=init-container/s);
  };
  await refusal(/has no fence.*interface eth0, and no network policy denies its egress/);
  await kubectl(['create', '-f', join(EXAMPLES, 'policy.yaml')]);
  await refusal(/does not enforce that: it reached \S+:443 and \S+:10250/);
  await until(async () => (await list('pvc,pods')).length === 0);

  const stopEnforcing = await cluster.enforceNetworkPolicies(w, name);
  const server = createServer((_, response) => response.end('the host'));
  await once(server.listen(6001, '127.0.0.1'), 'listening');
  w.defer(() => server.close());
  const box = await live();
  expect((await sh(`curl -s localhost:6001; ${dial(targets)}`)).stdout).toBe('the hosttried\n');

  // Should the policy be lifted under a running pod, its listeners still serve no other pod.
  await stopEnforcing();
  expect((await sh(dial(targets))).stdout).toBe(`${targets.toSorted().join('\n')}\ntried\n`);
  const { podIP } = (await pods())[0].status;
  expect(await fetch(`http://${podIP}:6001`)).toMatch(/reset|error getting response/);
  expect(await fetch(`http://${podIP}:3128/anthropic/v1/models`)).toMatch(/refused/);
  await box.end();
});

test.each([
  ['a runtime class with no network', {}, 'restricted'],
  ['gVisor', { SANDY_KUBERNETES_RUNTIME_CLASS: 'gvisor', SANDY_RUNTIME: 'runsc' }, 'restricted'],
  ['an init container', { ...NO_CLASS, SANDY_KUBERNETES_FENCE: 'init-container' }, 'privileged'],
] as const)('%s leaves a pod only its link', async (name, env, podSecurity) => {
  const task = await clusterTask(env, { podSecurity });
  const { targets } = await neighbourOf(task);
  await task.w.host('docs.example').serve((_, response) => response.end('reached\n'));
  const script = `${dial(targets)}; curl -sS http://docs.example; dmesg 2>/dev/null | grep -c 'Starting gVisor'; echo work >new.txt`;
  expect(await task.output(script)).toBe(`tried\nreached\n${name === 'gVisor' ? 1 : 0}\n`);
  expect((await task.sandy('--diff')).stdout).toContain('+work');
});
