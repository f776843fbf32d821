// The lab's Kubernetes cluster. test/lab/setup/cluster*.sh make it, and CONTRIBUTING.md describes it.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { enforceNetworkPolicies } from './cluster-policies.ts';
import { skipWithout } from './micromamba.ts';
import { type Env, start } from './process.ts';
import { labNetwork } from './require-lab.ts';
import { until } from './until.ts';
import type { World } from './world.ts';

export const NODES = ['node-1', 'node-2'] as const;
export type NodeName = (typeof NODES)[number];

/** A small image that both nodes have from the start. */
export const BUSYBOX = 'localhost/lab-busybox:1';

export interface Cluster {
  /** Where the lab's Docker can push and both nodes can pull, such as `127.0.0.1:20123/lab`. So can any path below it. */
  repository: string;
  /** The address at which pods reach a server of this test file, if it listens there or on 0.0.0.0. */
  address: string;
  /** Runs kubectl as the administrator, and gives its output. An object is sent as JSON. Throws if it fails. */
  kubectl(args: readonly string[], input?: string | object): Promise<string>;
  /** Makes a namespace that is deleted with the world, and gives its name. It is `restricted` by default. */
  namespace(w: World, options?: { podSecurity?: 'restricted' | 'baseline' | 'privileged' }): Promise<string>;
  /** Writes a kubeconfig and gives its path. It is the administrator's, unless it names an existing service account. */
  kubeconfig(w: World, options: { namespace: string; serviceAccount?: string }): Promise<string>;
  /** Gives a URL at which pods reach a server on this test file's loopback, such as a scripted model. */
  expose(w: World, url: string): Promise<string>;
  /** Makes a volume that holds no more than its size, as a cloud's disk does, and gives the storage class that claims it. */
  sizedVolume(w: World, mebibytes: number): Promise<string>;
  /** Cuts a node's power. Connections to it hang, and the API shows it as NotReady after about 10 s. */
  stopNode(name: NodeName): Promise<void>;
  /** Starts a node unless it runs, and waits until it is ready. */
  startNode(name: NodeName): Promise<void>;
  /** Enforces the namespace's deny-all policies until the world ends, or until the function that it gives is called. */
  enforceNetworkPolicies(w: World, namespace: string): Promise<() => Promise<void>>;
}

/**
 * Starts the cluster unless it is up. It ends with the lab.
 * Pods resolve and reach the test hosts of the file that called this last.
 */
export async function useCluster(): Promise<Cluster> {
  const { KUBECONFIG = '', LAB_REPOSITORY = '', LAB_ADDRESS = '' } = parseExports(await labCluster('start'));
  const env = { PATH: process.env.PATH, HOME: process.env.HOME, KUBECONFIG };
  const cluster: Cluster = {
    repository: LAB_REPOSITORY,
    address: LAB_ADDRESS,
    kubectl: (args, input = '') =>
      output(['kubectl', ...args], env, typeof input === 'string' ? input : JSON.stringify(input)),
    namespace: (w, { podSecurity = 'restricted' } = {}) => makeNamespace(cluster, w, podSecurity),
    async kubeconfig(w, { namespace, serviceAccount }) {
      const config = JSON.parse(readFileSync(KUBECONFIG, 'utf8'));
      config.contexts[0].context.namespace = namespace;
      if (serviceAccount) {
        const token = await cluster.kubectl(['create', 'token', serviceAccount, '-n', namespace, '--duration=24h']);
        config.users[0].user = { token: token.trim() };
      }
      return w.write(join(w.root, uniqueName('kubeconfig')), JSON.stringify(config), 0o600);
    },
    expose: (w, url) => expose(w, url, LAB_ADDRESS),
    sizedVolume: (w, mebibytes) => makeSizedVolume(cluster, w, mebibytes),
    stopNode: async (name) => void (await labCluster('stop-node', name)),
    startNode: async (name) => void (await labCluster('start-node', name)),
    enforceNetworkPolicies: (w, namespace) => enforceNetworkPolicies(w, namespace, NODES, env),
  };
  return cluster;
}

async function makeNamespace({ kubectl }: Cluster, w: World, podSecurity: string): Promise<string> {
  const name = uniqueName('test');
  const labels = { 'pod-security.kubernetes.io/enforce': podSecurity };
  await kubectl(['create', '-f', '-'], { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
  w.defer(async () => {
    await kubectl(['delete', 'namespace', name, '--wait=false', '--ignore-not-found']);
    // Left to the namespace's deletion, they would run on beside the next test for their whole grace period.
    await kubectl(['delete', 'pods', '--all', '-n', name, '--now', '--wait=false']);
  });
  await until(() => kubectl(['get', '-n', name, 'serviceaccount/default', 'configmap/kube-root-ca.crt']));
  return name;
}

async function makeSizedVolume({ kubectl }: Cluster, w: World, mebibytes: number): Promise<string> {
  const [name, node] = [uniqueName('sized'), NODES[0]];
  // The mount is in the node's own namespace, and ends with it.
  const path = `/run/${name}`;
  await labCluster('enter', node, 'mount', '--mkdir', '-t', 'tmpfs', '-o', `size=${mebibytes}m`, 'tmpfs', path);
  const onNode = { key: 'kubernetes.io/hostname', operator: 'In', values: [node] };
  const spec = {
    accessModes: ['ReadWriteOnce'],
    capacity: { storage: `${mebibytes}Mi` },
    local: { path },
    nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [onNode] }] } },
    storageClassName: name,
  };
  await kubectl(['create', '-f', '-'], { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name }, spec });
  w.defer(() => kubectl(['delete', 'persistentvolume', name, '--wait=false']));
  return name;
}

async function expose(w: World, url: string, address: string): Promise<string> {
  const target = new URL(url);
  const sockets = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true }, (pod) => {
    const local = connect({ host: target.hostname, port: Number(target.port), allowHalfOpen: true });
    sockets.add(pod).add(local);
    pod.on('error', () => local.destroy()).pipe(local);
    local.on('error', () => pod.destroy()).pipe(pod);
  });
  await once(server.listen(0, address), 'listening');
  w.defer(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return url.replace(target.host, `${address}:${(server.address() as AddressInfo).port}`);
}

function labCluster(...args: string[]): Promise<string> {
  const { PATH, SANDY_LAB = '' } = process.env;
  const command = join(SANDY_LAB, 'cluster/bin/lab-cluster');
  skipWithout('cluster');
  if (!existsSync(command)) throw new Error('The lab has no cluster. Put SANDY_LAB_CLUSTER=1 before ./scripts/lab.');
  return output([command, ...args], { PATH, SANDY_LAB, SANDY_LAB_NETWORK: labNetwork() });
}

async function output(argv: readonly string[], env: Env, input = ''): Promise<string> {
  const { code, stdout, stderr } = await start(argv, { env, input }).done;
  if (code !== 0) throw new Error(`${argv.join(' ')} exited with ${code}:\n${stderr}`);
  return stdout;
}

function parseExports(script: string): Env {
  return Object.fromEntries([...script.matchAll(/^export (\w+)='(.*)'$/gm)].map(([, name, value]) => [name, value]));
}

function uniqueName(prefix: string): string {
  return `${prefix}-${randomBytes(4).toString('hex')}`;
}
