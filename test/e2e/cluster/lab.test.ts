// The lab's cluster itself, with no sandy in it.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { BUSYBOX, type Cluster, NODES, useCluster } from '../../lab/cluster.ts';
import { runThenReport, sharedWorld, until, world } from '../../lab/index.ts';
import { reasonToSkip, skipWithout } from '../../lab/micromamba.ts';

const shared = sharedWorld();
let cluster: Cluster;
let namespace: string;

beforeEach(() => skipWithout('cluster'));
beforeAll(async () => {
  if (reasonToSkip('cluster')) return;
  [cluster] = await Promise.all([useCluster(), useCluster()]);
  namespace = await cluster.namespace(shared, { podSecurity: 'restricted' });
});

const kubectl = (args: string[], input?: string | object) => cluster.kubectl(['-n', namespace, ...args], input);
const get = (object: string, path: string) => kubectl(['get', object, '-o', `jsonpath={${path}}`]);
const sh = (pod: string, script: string) => kubectl(['exec', pod, '--', 'sh', '-c', script]);
const create = (kind: string, name: string, spec: object, apiVersion = 'v1') =>
  kubectl(['create', '-f', '-'], { apiVersion, kind, metadata: { name, labels: { name } }, spec });
const onNode = (node: string) => ({ nodeSelector: { 'kubernetes.io/hostname': node } });

/** By default it serves its own name on port 8080. */
function container(given: object = {}) {
  return {
    name: 'main',
    image: BUSYBOX,
    command: ['sh', '-c', 'hostname >/tmp/index.html && exec httpd -f -p 8080 -h /tmp'],
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
    ...given,
  };
}

async function startPod(name: string, spec: object): Promise<void> {
  await create('Pod', name, {
    securityContext: { runAsNonRoot: true, runAsUser: 1000, fsGroup: 2000, seccompProfile: { type: 'RuntimeDefault' } },
    terminationGracePeriodSeconds: 0,
    containers: [container()],
    ...spec,
  });
  await kubectl(['wait', '--for=condition=Ready', `pod/${name}`, '--timeout=60s']);
}

/** Makes a claim, and gives the part of a pod that mounts it at /data. */
async function claim(name: string, storageClassName?: string) {
  const resources = { requests: { storage: '1Gi' } };
  await create('PersistentVolumeClaim', name, { accessModes: ['ReadWriteOnce'], resources, storageClassName });
  return {
    volumes: [{ name: 'data', persistentVolumeClaim: { claimName: name } }],
    containers: [container({ volumeMounts: [{ name: 'data', mountPath: '/data' }] })],
  };
}

test("the cluster's router and the test have routes only to the lab's own ranges", async () => {
  const { stdout } = await world().run(['sh', '-c', 'ip route && lab-cluster enter control ip route'], {
    env: { SANDY_LAB: process.env.SANDY_LAB },
  });
  expect(stdout).toContain('192.168.101.0/24');
  expect(stdout).not.toMatch(/^(?!192\.168\.|203\.0\.113\.)./m);
});

test('both nodes pull what Docker pushes, and their pods reach each other, the API and the test', async () => {
  const w = world();
  const image = `${cluster.repository}/busybox:pushed`;
  const tarball = join(process.env.SANDY_LAB_CACHE ?? '', 'cluster/images/busybox.tar');
  const push = `docker load -qi ${tarball} && docker tag ${BUSYBOX} ${image} && docker push ${image}`;
  w.defer(() => w.run(['docker', 'rmi', image, BUSYBOX]));
  expect(await w.run(['sh', '-c', push])).toMatchObject({ code: 0 });
  await Promise.all(NODES.map((node) => startPod(node, { ...onNode(node), containers: [container({ image })] })));

  expect(await sh('node-1', `wget -qO- ${await get('pod/node-2', '.status.podIP')}:8080`)).toBe('node-2\n');
  await sh('node-2', 'nc -w 5 $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT </dev/null');
  await w.host('git.example.com').serve((_, response) => response.end('a test host'));
  expect(await sh('node-1', 'wget -qO- http://git.example.com')).toBe('a test host');
  const model = await w.model(runThenReport('true'));
  await sh('node-2', `wget -qO- --post-data '{"messages":[]}' ${await cluster.expose(w, model.url)}/v1/messages`);
  expect(model.requests).toHaveLength(1);
});

test('a default volume moves between nodes and goes with its claim, and a node-local one has one node', async () => {
  const [moving, fixed] = await Promise.all([claim('moving'), claim('fixed', 'node-local')]);
  await Promise.all([
    startPod('writer', { ...moving, ...onNode('node-1') }),
    startPod('fixed', { ...fixed, ...onNode('node-2') }),
  ]);
  await sh('writer', 'echo kept >/data/file');
  await kubectl(['delete', 'pod', 'writer']);
  await startPod('reader', { ...moving, ...onNode('node-2') });
  expect(await sh('reader', 'cat /data/file && stat -c %g /data')).toBe('kept\n2000\n');

  const volume = async (name: string) => `pv/${await get(`pvc/${name}`, '.spec.volumeName')}`;
  expect(await get(await volume('fixed'), '.spec.nodeAffinity..values')).toBe('["node-2"]');
  const folder = await get(await volume('moving'), '.spec.local.path');
  await kubectl(['delete', 'pod/reader', 'pvc/moving']);
  await until(() => !existsSync(folder));
});

test('a no-network pod has only loopback', async () => {
  await startPod('fenced', { runtimeClassName: 'no-network' });
  expect(await sh('fenced', 'ip -o link | cut -d: -f2 && wget -qO- 127.0.0.1:8080')).toBe(' lo\nfenced\n');
});

test('a gvisor pod has only loopback, and its containers share a volume', async () => {
  const volumeMounts = [{ name: 'shared', mountPath: '/tmp' }];
  await startPod('gvisor', {
    runtimeClassName: 'gvisor',
    volumes: [{ name: 'shared', emptyDir: { medium: 'Memory' } }],
    containers: ['main', 'second'].map((name) => container({ name, command: ['sleep', '600'], volumeMounts })),
  });
  await kubectl(['exec', '-i', 'gvisor', '-c', 'second', '--', 'tee', '/tmp/note'], 'shared\n');
  const report = await sh('gvisor', 'dmesg | grep -o "Starting gVisor"; ip -o link | cut -d: -f2; cat /tmp/note');
  expect(report).toBe('Starting gVisor\n lo\nshared\n');
});

test("a service account's kubeconfig has only that account's rights", async () => {
  const w = world();
  const env = { KUBECONFIG: await cluster.kubeconfig(w, { namespace, serviceAccount: 'default' }) };
  expect((await w.run(['kubectl', 'get', 'pods'], { env })).stderr).toContain(`${namespace}:default" cannot list`);
});

test('a deny-all policy holds only while it is enforced, and only for the pods that it selects', async () => {
  const policy = { podSelector: { matchLabels: { name: 'denied' } }, policyTypes: ['Ingress', 'Egress'] };
  await create('NetworkPolicy', 'deny-all', policy, 'networking.k8s.io/v1');
  const switchOff = await cluster.enforceNetworkPolicies(world(), namespace);
  await Promise.all(['denied', 'other'].map((name) => startPod(name, onNode('node-1'))));
  const denied = await get('pod/denied', '.status.podIP');
  const dial = (pod: string, target: string) => sh(pod, `nc -w 2 ${target} </dev/null && echo open || echo shut`);
  const api = '$KUBERNETES_SERVICE_HOST 443';
  const probe = () => Promise.all([dial('denied', api), dial('other', `${denied} 8080`), dial('other', api)]);

  expect(await probe()).toEqual(['shut\n', 'shut\n', 'open\n']);
  await switchOff();
  expect(await probe()).toEqual(['open\n', 'open\n', 'open\n']);
});

test('a stopped node turns NotReady, and runs pods again once it is started', async () => {
  world().defer(() => cluster.startNode('node-1'));
  await cluster.stopNode('node-1');
  await kubectl(['wait', '--for=condition=Ready=Unknown', 'node/node-1', '--timeout=30s']);
  await cluster.startNode('node-1');
  await startPod('after', onNode('node-1'));
  expect(await sh('after', 'echo back')).toBe('back\n');
});
