// Puts a world's sandy on the lab's cluster.
import { join } from 'node:path';
import { type Cluster, useCluster } from './cluster.ts';
import { createWorld, SANDY, type World } from './world.ts';

export const EXAMPLES = join(import.meta.dirname, '../../examples/kubernetes');

export interface Namespace {
  cluster: Cluster;
  name: string;
  /** As the administrator, in this namespace. */
  kubectl(args: string[], input?: string | object): Promise<string>;
  // biome-ignore lint/suspicious/noExplicitAny: tests read any field of an object
  list(resource: string): Promise<any[]>;
  /** The pods that are not on their way out. */
  // biome-ignore lint/suspicious/noExplicitAny: as above
  pods(): Promise<any[]>;
}

let pushed: Promise<string> | undefined;

/** The name of sandy's image in the lab's registry. */
export function sandboxImage(): Promise<string> {
  pushed ??= (async () => {
    const { repository } = await useCluster();
    const w = createWorld({ env: { SANDY_ENGINE: 'kubernetes', SANDY_KUBERNETES_REPOSITORY: `${repository}/sandy` } });
    // Two test files would otherwise tag and untag one image at the same time.
    const lock = ['flock', join(process.env.SANDY_LAB ?? '', 'push.lock')];
    const { stderr } = await w.run([...lock, ...SANDY, '--build-only'], { cwd: w.workspace('any') }).finally(w.close);
    const image = /SANDY_KUBERNETES_IMAGE=(\S+)/.exec(stderr)?.[1];
    if (!image) throw new Error(stderr);
    return image;
  })();
  return pushed;
}

/** sandy gets a namespace of its own and the rights of the example role. Its fence is a runtime class with no network. */
export async function onCluster(w: World, options?: Parameters<Cluster['namespace']>[1]): Promise<Namespace> {
  const cluster = await useCluster();
  const name = await cluster.namespace(w, options);
  const kubectl: Namespace['kubectl'] = (args, input) => cluster.kubectl(['--namespace', name, ...args], input);
  const list: Namespace['list'] = async (resource) => JSON.parse(await kubectl(['get', resource, '-o', 'json'])).items;
  await kubectl(['create', '-f', join(EXAMPLES, 'role.yaml')]);
  Object.assign(w.env, {
    KUBECONFIG: await cluster.kubeconfig(w, { namespace: name, serviceAccount: 'sandy' }),
    SANDY_ENGINE: 'kubernetes',
    SANDY_RUNTIME: undefined,
    SANDY_KUBERNETES_IMAGE: await sandboxImage(),
    SANDY_KUBERNETES_RUNTIME_CLASS: 'no-network',
  });
  const pods = async () => (await list('pods')).filter(({ metadata }) => !metadata.deletionTimestamp);
  return { cluster, name, kubectl, list, pods };
}
