// Proves that a pod has no way out but its link. A cluster may accept a network policy and not enforce it.
import { SandyError } from '../../shared/errors.ts';
import { poll } from '../../shared/waiting.ts';
import type { SidecarConnection } from './connection.ts';
import type { Kubectl } from './kubectl.ts';
import type { NetworkPolicy, Pod } from './objects.ts';

const KUBELET_PORT = 10250;
/** Some network plugins apply a policy only moments after the pod has started. */
const ENFORCED_WITHIN_MS = 5000;

export const WAYS_TO_A_FENCE = [
  'Any one of these gives it one:',
  '- A runtime class whose pods have no network, such as gVisor with --network=none. Name it in SANDY_KUBERNETES_RUNTIME_CLASS.',
  "- The policy in sandy's examples/kubernetes/policy.yaml, with a network plugin that enforces it.",
  '- SANDY_KUBERNETES_FENCE=init-container, in a namespace that allows an init container with NET_ADMIN.',
].join('\n');

/** No agent has run in this pod yet, so its sidecar can be believed. Gives the fence in words. */
export async function proveFence(kubectl: Kubectl, connection: SidecarConnection, pod: Pod): Promise<string> {
  const canaries = pod.status?.hostIP ? [{ host: pod.status.hostIP, port: KUBELET_PORT }] : [];
  const probe = async (): Promise<{ interfaces: string[]; reached: string[] }> => {
    const { interfaces, reached } = await connection.patiently(connection.call('probeFence', { canaries }));
    if (!Array.isArray(interfaces) || !Array.isArray(reached)) throw noFence('it could not be probed');
    return { interfaces, reached };
  };
  let found = await probe();
  if (found.interfaces.length + found.reached.length === 0) return 'the pod has only loopback';
  const gap = gapIn(await kubectl.list('networkpolicies'), pod.metadata.labels ?? {});
  if (gap) throw noFence(`it has the network interface ${found.interfaces.join(', ')}, and ${gap}`);
  const isEnforced = async (): Promise<boolean> => {
    if (found.reached.length > 0) found = await probe();
    return found.reached.length === 0;
  };
  if (await poll({ timeoutMs: ENFORCED_WITHIN_MS, everyMs: 250 }, isEnforced)) return 'a network policy is enforced';
  throw noFence(
    `a network policy denies it all traffic, and the cluster does not enforce that: it reached ${found.reached.join(' and ')}`,
  );
}

/** Pure. Why these policies do not deny all traffic to and from a pod with these labels. */
export function gapIn(policies: NetworkPolicy[], labels: Record<string, string>): string | undefined {
  const applying = policies.filter((policy) => selects(policy, labels));
  for (const [type, rules] of [['Egress', 'egress'] as const, ['Ingress', 'ingress'] as const]) {
    const ofType = applying.filter(({ spec }) => spec.policyTypes?.includes(type));
    // Policies add up, so one that allows anything opens the pod.
    const opening = ofType.find(({ spec }) => spec[rules]?.length);
    if (opening) return `the network policy ${opening.metadata.name} allows it some ${rules}`;
    if (ofType.length === 0) return `no network policy denies its ${rules}`;
  }
  return undefined;
}

function selects({ spec }: NetworkPolicy, labels: Record<string, string>): boolean {
  const { matchLabels = {}, matchExpressions = [] } = spec.podSelector ?? {};
  const holds = ({ key, operator, values = [] }: (typeof matchExpressions)[number]): boolean => {
    const has = Object.hasOwn(labels, key);
    const isListed = has && values.includes(labels[key] ?? '');
    return { In: isListed, NotIn: !isListed, Exists: has, DoesNotExist: !has }[operator] ?? false;
  };
  return Object.entries(matchLabels).every(([key, value]) => labels[key] === value) && matchExpressions.every(holds);
}

function noFence(why: string): SandyError {
  return new SandyError('start_failed', `The pod has no fence, so no agent was started: ${why}.`, WAYS_TO_A_FENCE);
}
