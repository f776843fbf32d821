// Starts and removes pods, and names what holds one up.
import { SandyError } from '../../shared/errors.ts';
import { poll, sleep } from '../../shared/waiting.ts';
import type { ClusterRecord } from '../../store/schemas/cluster.ts';
import { endOfPod } from './endings.ts';
import type { Kubectl } from './kubectl.ts';
import { additionsTo } from './manifests.ts';
import { hasLostNode, type Pod, stateOf } from './objects.ts';

/** After each watch sandy asks what holds the pod up, less often as the wait goes on. */
const FIRST_WATCH_SECONDS = 4;
const LONGEST_WATCH_SECONDS = 30;
/** A pull that fails in any other way may succeed when the kubelet tries again. */
const HOPELESS_PULL =
  /not found|unauthorized|denied|no basic auth|manifest unknown|no match for platform|InvalidImageName/i;
const REMOVAL_TIMEOUT_MS = 40_000;

/**
 * Resolves once each of its containers has started. `onNode` hears of it sooner, when a kubelet has taken it up.
 * The caller removes it, also after a failure.
 */
export async function startPod(
  kubectl: Kubectl,
  record: ClusterRecord,
  manifest: Pod,
  { signal, onNode }: { signal?: AbortSignal; onNode?(pod: Pod): void } = {},
): Promise<Pod> {
  const { name } = manifest.metadata;
  const deadline = performance.now() + record.startTimeoutMs;
  requireUnaltered(manifest, await kubectl.create('pods', manifest));
  let told: string | undefined;
  for (let seconds = FIRST_WATCH_SECONDS; ; seconds = Math.min(seconds * 2, LONGEST_WATCH_SECONDS)) {
    signal?.throwIfAborted();
    const watchedFrom = performance.now();
    for await (const pod of kubectl.watchPod(name, seconds, signal)) {
      if (hasStarted(pod, record)) return pod;
      if (pod.status?.hostIP) onNode?.(pod);
    }
    signal?.throwIfAborted();
    const pod = await kubectl.get('pods', name);
    if (hasStarted(pod, record)) return pod as Pod;
    const obstacle = await obstacleTo(kubectl, record, pod as Pod);
    if (performance.now() > deadline || obstacle.code !== 'start_failed') throw obstacle;
    if (obstacle.message !== told) kubectl.context.log.info(`${obstacle.message}\nWaiting for it…`);
    told = obstacle.message;
    await sleep(watchedFrom + 1000 - performance.now());
  }
}

export function requireUnaltered(asked: Pod, admitted: Pod): void {
  const additions = additionsTo(asked, admitted);
  if (additions.length === 0) return;
  throw new SandyError(
    'start_failed',
    `The cluster's admission adds ${additions.join(' and ')} to the pod, which could hold a credential or a way out.`,
    "Exempt sandy's pods from it, as with a label or an annotation in SANDY_KUBERNETES_TEMPLATE.",
  );
}

/** Resolves once none of them can write to a claim any more, as far as the cluster can tell. */
export async function removePods(kubectl: Kubectl, pods: Pod[]): Promise<void> {
  const remove = async (pod: Pod): Promise<void> => {
    const { name } = pod.metadata;
    await kubectl.remove('pods', name);
    const settled = async (): Promise<'gone' | 'stuck' | undefined> => {
      const now = await kubectl.get('pods', name);
      return now ? (hasLostNode(now) ? 'stuck' : undefined) : 'gone';
    };
    // A node that is down never confirms a removal.
    if ((await poll({ timeoutMs: REMOVAL_TIMEOUT_MS, everyMs: 500 }, settled)) !== 'gone')
      await kubectl.remove('pods', name, { isForced: true });
  };
  await Promise.all(pods.map(remove));
}

/** Throws if it never will. */
function hasStarted(pod: Pod | undefined, record: ClusterRecord): boolean {
  const ending = endOfPod(pod);
  if (ending || !pod)
    throw new SandyError('start_failed', `The sandbox did not start. ${ending?.message}`, ending?.fix ?? '');
  const pull = failedPull(pod, record);
  if (pull && HOPELESS_PULL.test(pull.message)) throw pull;
  return pod.spec.containers.every(({ name }) => stateOf(pod, name)?.running ?? stateOf(pod, name)?.terminated);
}

function failedPull(pod: Pod, { image }: ClusterRecord): SandyError | undefined {
  const { containerStatuses = [], initContainerStatuses = [] } = pod.status ?? {};
  const waiting = [...initContainerStatuses, ...containerStatuses].map(({ state }) => state?.waiting);
  const failure = waiting.find((it) => /Image/.test(it?.reason ?? ''));
  return (
    failure &&
    new SandyError(
      'start_failed',
      `The node cannot pull the image ${image}: ${failure.reason}: ${failure.message}`,
      'sandy --build-only pushes the image again. For a private registry set SANDY_KUBERNETES_PULL_SECRET, and for a prebuilt image check SANDY_KUBERNETES_IMAGE.',
    )
  );
}

/** Only one with the code `start_failed` is worth waiting out. */
async function obstacleTo(kubectl: Kubectl, record: ClusterRecord, pod: Pod): Promise<SandyError> {
  const warningAbout = async (name: string): Promise<string | undefined> => {
    const events = await kubectl.list('events', { fieldSelector: `involvedObject.name=${name}` }).catch(() => []);
    return events.findLast(({ type, reason }) => type === 'Warning' || reason === 'FailedBinding')?.message;
  };
  const later = 'SANDY_KUBERNETES_START_TIMEOUT sets how long sandy waits.';
  const unscheduled = pod.status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  const said = unscheduled?.message?.replace(/ (no new claims|preemption:).*/, '');
  const claim = pod.spec.nodeName ? undefined : await kubectl.get('persistentvolumeclaims', record.claim);
  const unbound = claim?.status?.phase === 'Pending' && (await warningAbout(record.claim));
  if (unbound || /unbound .*PersistentVolumeClaims/.test(unscheduled?.message ?? ''))
    return new SandyError(
      /storageclass.* not found/i.test(unbound || '') ? 'invalid_setting' : 'start_failed',
      `The pod is Pending, since its volume claim has no volume: ${unbound || 'none was provisioned'}`,
      `Set SANDY_KUBERNETES_STORAGE_CLASS to one that this lists: ${kubectl.shown} get storageclasses`,
    );
  const node = claim?.metadata.annotations?.['volume.kubernetes.io/selected-node'];
  if (/volume.*node affinity/i.test(unscheduled?.message ?? ''))
    return new SandyError(
      'start_failed',
      `The pod is Pending, since its volume is tied to ${node ? `the node ${node} or its zone` : 'some nodes'}, and no node there takes it: ${said}`,
      `Bring that node back, or make room on it. ${later}`,
    );
  if (unscheduled)
    return new SandyError(
      'start_failed',
      `The pod is Pending, since no node takes it: ${said}`,
      `Stop other tasks or add nodes, or change the selectors, tolerations and requests in SANDY_KUBERNETES_TEMPLATE. ${later}`,
    );
  const warning = await warningAbout(pod.metadata.name);
  return (
    failedPull(pod, record) ??
    new SandyError(
      'start_failed',
      `The pod has not started on ${pod.spec.nodeName ?? 'any node'} yet: ${warning ?? 'the first pull of an image can take minutes'}`,
      `See: ${kubectl.shown} get events. ${later}`,
    )
  );
}
