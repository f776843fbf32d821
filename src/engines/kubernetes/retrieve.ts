// Fetches a task's work when no supervisor is connected to its pod: after a crash, an eviction or a lost link.
import type { Context } from '../../host/context.ts';
import { asSandyError, SandyError } from '../../shared/errors.ts';
import { within } from '../../shared/waiting.ts';
import type { ClusterRecord } from '../../store/schemas/cluster.ts';
import { OpenClaim } from './claim.ts';
import { SidecarConnection } from './connection.ts';
import { endOfAgent, endOfPod } from './endings.ts';
import { Kubectl } from './kubectl.ts';
import { sidecarPod } from './manifests.ts';
import { AGENT, hasLostNode, type Pod, SIDECAR, stateOf } from './objects.ts';
import { removePods, startPod } from './pods.ts';
import { dropClusterRecord, labelsOf, newName, type Owned, readClusterRecord, selectorOf } from './records.ts';

export interface Retrieval {
  /** An agent that still runs is left running, for a supervisor that may take it over. */
  keepsAgent?: boolean;
  /** For a launch. Other commands wait at most a minute for a new pod. */
  isPatient?: boolean;
  signal?: AbortSignal;
}

const BRIEF_WAIT_MS = 60_000;
const AGENT_END_MS = 20_000;
/** A pod that only fetches has nothing to keep for a host that has gone. */
const FETCH_ORPHAN_MS = 60_000;

/** The caller holds the sandbox's lock. It asks the cluster nothing if the host has all of the work. */
export async function retrieveWork(context: Context, owned: Owned, retrieval: Retrieval = {}): Promise<void> {
  const record = readClusterRecord(owned);
  if (!record?.isAhead) return;
  const kubectl = new Kubectl(context, record.place);
  try {
    await retrieve(kubectl, owned, record, retrieval);
  } catch (error) {
    retrieval.signal?.throwIfAborted();
    const { code, message, fix } = asSandyError(error);
    throw new SandyError(
      code,
      `The task's latest work lies on the volume claim ${record.claim}, and could not be fetched. ${message}`,
      `${fix}\nThe next command for this task tries again. With SANDY_KUBERNETES_FETCH=0, --diff, --branch and --apply take what was last fetched.\nTo give the newer work up: ${kubectl.shown} delete pvc ${record.claim} --wait=false`,
    );
  }
}

export async function hasLiveAgent(context: Context, owned: Owned): Promise<boolean> {
  const record = readClusterRecord(owned);
  return record?.isAhead === true && !endOfAgent(await new Kubectl(context, record.place).get('pods', record.pod));
}

/** Those that may still write to the claim. */
async function podsOf(kubectl: Kubectl, owned: Owned, record: ClusterRecord): Promise<Pod[]> {
  const pods = await kubectl.list('pods', selectorOf(labelsOf(owned)));
  // A SANDY_HOME that has moved has other labels than its last pod.
  const last = pods.some(({ metadata }) => metadata.name === record.pod)
    ? undefined
    : await kubectl.get('pods', record.pod);
  return last ? [...pods, last] : pods;
}

function isReachable(pod: Pod): boolean {
  return !endOfPod(pod) && !hasLostNode(pod) && stateOf(pod, SIDECAR)?.running !== undefined;
}

/** Resolves once nothing runs in the agent's container, or `hasEnded` does. */
export async function endAgent(connection: SidecarConnection, hasEnded: Promise<unknown>): Promise<void> {
  await connection.patiently(connection.call('end', {}));
  await within(AGENT_END_MS, Promise.race([hasEnded, connection.lost]));
}

async function retrieve(kubectl: Kubectl, owned: Owned, record: ClusterRecord, retrieval: Retrieval): Promise<void> {
  const { keepsAgent, signal } = retrieval;
  const startTimeoutMs = Math.min(record.startTimeoutMs, retrieval.isPatient ? Infinity : BRIEF_WAIT_MS);
  const { log } = kubectl.context;
  const pods = await podsOf(kubectl, owned, record);
  const live = pods.find((pod) => pod.metadata.name === record.pod && isReachable(pod));
  if (live) {
    const hasAgent = stateOf(live, AGENT)?.running !== undefined;
    const fetching = fetchFrom(kubectl, owned, record, {
      pod: record.pod,
      signal,
      agent: hasAgent ? (keepsAgent ? 'keep' : 'end') : undefined,
    });
    if (hasAgent && keepsAgent) return fetching;
    // Its node may have gone down too recently for the cluster to know. A new pod can still fetch the work.
    await fetching.catch((error) => log.step(`The pod gave no work: ${asSandyError(error).message}`));
  }
  signal?.throwIfAborted();
  if (!record.isAhead)
    return void (await Promise.all(pods.map(({ metadata }) => kubectl.remove('pods', metadata.name))));
  await removePods(kubectl, pods);
  const claim = await kubectl.get('persistentvolumeclaims', record.claim);
  if (!claim || claim.metadata.deletionTimestamp) {
    log.warn(
      `The volume claim ${record.claim} is gone, with the task's conversations. The task goes on from the work that was last fetched.`,
    );
    return dropClusterRecord(owned);
  }
  log.info("Fetching the task's work from its volume claim…");
  const pod = newName(owned.id);
  try {
    await startPod(kubectl, { ...record, startTimeoutMs }, sidecarPod(owned, record, pod), { signal });
    await fetchFrom(kubectl, owned, record, { pod, signal });
  } finally {
    // It ends by itself if this fails.
    await kubectl.remove('pods', pod).catch(() => undefined);
  }
}

async function fetchFrom(
  kubectl: Kubectl,
  owned: Owned,
  record: ClusterRecord,
  { pod, agent, signal }: { pod: string; agent?: 'keep' | 'end'; signal?: AbortSignal },
): Promise<void> {
  const connection = await SidecarConnection.open(kubectl, pod, {
    orphanMs: agent === 'keep' ? record.orphanMs : FETCH_ORPHAN_MS,
  });
  const giveUp = (): void => connection.close();
  signal?.addEventListener('abort', giveUp);
  let claim: OpenClaim | undefined;
  try {
    signal?.throwIfAborted();
    claim = await OpenClaim.open(owned, record, connection);
    if (agent === 'end')
      await endAgent(
        connection,
        connection.call('awaitEnd', {}).catch(() => undefined),
      );
    const warning = await (agent === 'keep' ? claim.synchronise() : claim.fetchLast());
    if (warning) kubectl.context.log.warn(warning);
  } finally {
    signal?.removeEventListener('abort', giveUp);
    connection.close();
    await claim?.close();
  }
}
