// Stands in for a network plugin that enforces NetworkPolicies, with iptables in the nodes' own namespaces.
// It knows only deny-all: a pod is cut off in a direction if policies select it and none has a rule for that direction.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { type Env, type Running, start } from './process.ts';
import type { World } from './world.ts';

type Labels = Record<string, string>;

interface Pod {
  metadata: { uid: string; labels?: Labels };
}

interface Policy {
  metadata: { uid: string };
  spec: { podSelector: Selector; policyTypes: string[]; ingress?: unknown[]; egress?: unknown[] };
}

interface Selector {
  matchLabels?: Labels;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

export async function enforceNetworkPolicies(
  w: World,
  namespace: string,
  nodes: readonly string[],
  env: Env,
): Promise<() => Promise<void>> {
  const prefix = namespace.slice(-24); // iptables takes names of up to 28 characters
  const chains = (verb: string) => [`${verb} ${prefix}-src`, `${verb} ${prefix}-dst`];
  // As the specification demands, a pod's own node can always reach it.
  const hooks = (verb: string) =>
    [`INPUT -j ${prefix}-src`, `FORWARD -j ${prefix}-src`, `FORWARD -j ${prefix}-dst`].map((hook) => `${verb} ${hook}`);
  const pods = new Map<string, Pod>();
  const policies = new Map<string, Policy>();
  let watches: Running[] = [];
  let applied = '';

  function update(): void {
    const rules = [...pods.values()].flatMap((pod) => dropRules(prefix, pod, [...policies.values()]));
    if (watches.length === 0 || rules.join() === applied) return;
    applied = rules.join();
    changeRules(nodes, [...chains('-F'), ...rules]);
  }

  async function switchOff(): Promise<void> {
    const running = watches.splice(0);
    if (running.length === 0) return;
    await Promise.all(running.map((watch) => watch.stop()));
    changeRules(nodes, [...hooks('-D'), ...chains('-F'), ...chains('-X')]);
  }

  changeRules(nodes, [...chains('-N'), ...hooks('-A')]);
  watches = await Promise.all([
    mirror(`/api/v1/namespaces/${namespace}/pods`, pods, update, env),
    mirror(`/apis/networking.k8s.io/v1/namespaces/${namespace}/networkpolicies`, policies, update, env),
  ]);
  w.defer(switchOff);
  update();
  return switchOff;
}

/** Fills `objects` from a list in the API, and keeps it up to date. */
async function mirror<T extends Pod | Policy>(path: string, objects: Map<string, T>, changed: () => void, env: Env) {
  const list = JSON.parse((await start(['kubectl', 'get', '--raw', path], { env }).done).stdout);
  for (const object of list.items as T[]) objects.set(object.metadata.uid, object);
  const changes = `${path}?watch=1&resourceVersion=${list.metadata.resourceVersion}`;
  const watch = start(['kubectl', 'get', '--raw', changes], { env });
  createInterface(watch.child.stdout).on('line', (line) => {
    const { type, object } = JSON.parse(line);
    if (type === 'DELETED') objects.delete(object.metadata.uid);
    else objects.set(object.metadata.uid, object);
    changed();
  });
  return watch;
}

function dropRules(prefix: string, { metadata: { uid, labels = {} } }: Pod, policies: readonly Policy[]): string[] {
  const selecting = policies.filter(({ spec }) => selects(spec.podSelector, labels));
  const denies = (type: string, rules: 'ingress' | 'egress') => {
    const relevant = selecting.filter(({ spec }) => spec.policyTypes.includes(type));
    return relevant.length > 0 && relevant.every(({ spec }) => !spec[rules]?.length);
  };
  // test/lab/setup/cluster-cni.sh puts each pod's cable in this group. Replies in the other direction pass.
  const drop = (side: string) =>
    `-A ${prefix}-${side} -m devgroup --${side}-group 0x${uid.slice(0, 7)} -m conntrack --ctdir ORIGINAL -j DROP`;
  return [...(denies('Egress', 'egress') ? [drop('src')] : []), ...(denies('Ingress', 'ingress') ? [drop('dst')] : [])];
}

function selects({ matchLabels = {}, matchExpressions = [] }: Selector, labels: Labels): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const found = key in labels && (values?.includes(labels[key] ?? '') ?? true);
      return found === (operator === 'In' || operator === 'Exists');
    })
  );
}

function changeRules(nodes: readonly string[], commands: readonly string[]): void {
  for (const node of nodes) {
    const network = join(process.env.SANDY_LAB ?? '', 'cluster', node);
    execFileSync('nsenter', [`--net=${network}`, 'iptables-restore', '--noflush'], {
      input: ['*filter', ...commands, 'COMMIT', ''].join('\n'),
    });
  }
}
