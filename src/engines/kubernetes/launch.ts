// From a plan to a pod whose fence is proven and whose files are in place.
import { basename, dirname } from 'node:path';
import type { Duplex } from 'node:stream';
import { named } from '../../checkpoints/summary.ts';
import type { Context } from '../../host/context.ts';
import type { ClusterPlan } from '../../plan/cluster.ts';
import type { Plan } from '../../plan/types.ts';
import { asSandyError, SandyError } from '../../shared/errors.ts';
import { printable } from '../../shared/text.ts';
import { deferred, interruption, poll } from '../../shared/waiting.ts';
import type { ClusterRecord } from '../../store/schemas/cluster.ts';
import { scan } from '../../sync/scan.ts';
import { sendChanges } from '../../sync/transfer.ts';
import type { StartOptions } from '../types.ts';
import { OpenClaim } from './claim.ts';
import { SidecarConnection } from './connection.ts';
import { proveFence } from './fence.ts';
import { Kubectl, resolvePlace } from './kubectl.ts';
import { claimManifest, sandboxPod } from './manifests.ts';
import type { Metadata, Pod } from './objects.ts';
import { startPod } from './pods.ts';
import { claimOwnership, newName, ownedBy, readClusterRecord, writeClusterRecord } from './records.ts';
import { retrieveWork } from './retrieve.ts';
import { RunningPod } from './running-pod.ts';
import { readTemplate } from './template.ts';
import { twinOf } from './twin.ts';
import { releaseClaim } from './upkeep.ts';
import { type Copy, type Layout, layOut } from './volumes.ts';
import { holdsKey } from './withheld.ts';

const CLAIM_REMOVAL_MS = 60_000;

export interface Launch extends StartOptions {
  plan: Plan;
  accept(link: Duplex): void;
}

/** What a launch would record. A task stays where its claim is. */
export async function draftRecord(context: Context, plan: Plan, layout: Layout, image: string): Promise<ClusterRecord> {
  const cluster = plan.cluster as ClusterPlan;
  const before = readClusterRecord(ownedBy(plan));
  const { pullSecret, runtimeClass, startTimeoutMs, orphanMs } = cluster;
  const moved = (['context', 'namespace'] as const).find(
    (it) => before && cluster[it] && cluster[it] !== before.place[it],
  );
  if (moved) context.log.warn(`This task stays in the ${moved} ${before?.place[moved]}, where its volume claim is.`);
  return {
    format: 1,
    place: before?.place ?? (await resolvePlace(context, cluster)),
    claim: before?.claim ?? newName(plan.sandbox.id),
    isAhead: false,
    unfetched: before?.unfetched ?? [],
    folders: layout.folders,
    pod: newName(plan.sandbox.id),
    template: await readTemplate(cluster.template),
    storageBytes: Math.max(cluster.storageBytes, before?.storageBytes ?? 0),
    ...{ image, user: layout.user, pullSecret, runtimeClass, startTimeoutMs, orphanMs },
  };
}

export async function launchPod(context: Context, image: string, launch: Launch): Promise<RunningPod> {
  const { plan, signal } = launch;
  const [owned, cluster, layout] = [ownedBy(plan), plan.cluster as ClusterPlan, layOut(plan)];
  for (const warning of layout.warnings) context.log.warn(warning);
  // The supervisor has done this too, but a start that it tries again may have left the claim ahead.
  await retrieveWork(context, owned, { signal });
  const isNew = !readClusterRecord(owned);
  const record = await draftRecord(context, plan, layout, image);
  const kubectl = new Kubectl(context, record.place);
  claimOwnership(plan.home);
  // First, so that no object is made that SANDY_HOME does not know of.
  writeClusterRecord(owned, Object.assign(record, { isAhead: true }));
  const abandoned = new AbortController();
  let started: Promise<Pod> | undefined;
  let connection: SidecarConnection | undefined;
  let claim: OpenClaim | undefined;
  try {
    const createClaim = (): Promise<unknown> =>
      kubectl.create('persistentvolumeclaims', claimManifest(owned, record, cluster));
    // A pod that comes before its claim makes the scheduler back off.
    if (isNew) await createClaim();
    const onNode = deferred<Pod>();
    const watching = { signal: AbortSignal.any([signal, abandoned.signal]), onNode: onNode.resolve };
    started = startPod(kubectl, record, sandboxPod(plan, cluster, record, layout), watching);
    const [pod] = await Promise.all([
      Promise.race([onNode.promise, started]),
      isNew || replaceIfGone(kubectl, record, createClaim),
    ]);
    context.log.step(`The pod ${record.pod} is on ${pod.spec.nodeName}`);
    connection = await SidecarConnection.open(kubectl, record.pod, {
      orphanMs: record.orphanMs,
      tell: launch.warn,
      started,
    });
    context.log.step(`The fence holds: ${await proveFence(kubectl, connection, pod)}`);
    const more = { folders: layout.copies.map(({ root }) => root), emptyFiles: layout.emptyFiles };
    claim = await OpenClaim.open(owned, record, connection, more);
    await Promise.race([sendFiles(claim, layout.copies), interruption(signal)]);
    signal.throwIfAborted();
    context.log.step('The pod has its files');
    const running = await RunningPod.open({ plan, kubectl, record, layout, claim, warn: launch.warn }, launch.accept);
    // The agent's container may still fail to start.
    started.catch((error) => abandoned.signal.aborted || running.end(asSandyError(error)));
    void Promise.race([running.firstDial.promise, running.ended]).then(() => abandoned.abort());
    return running;
  } catch (error) {
    abandoned.abort();
    connection?.close();
    await Promise.allSettled([started, claim?.close()]);
    // No agent has run, so the claim holds nothing new. A first one goes, since the next launch may need another.
    if (!claim || isNew) writeClusterRecord(owned, Object.assign(record, { isAhead: false }));
    await (isNew
      ? releaseClaim(context, owned, { isQuiet: true })
      : kubectl.remove('pods', record.pod).catch(() => undefined));
    throw error;
  }
}

export async function adoptPod(context: Context, { plan, accept, warn }: Launch): Promise<RunningPod> {
  const record = readClusterRecord(ownedBy(plan));
  if (!record)
    throw new SandyError(
      'damaged_record',
      "The record of this task's pod is gone.",
      'Stop the task, and launch it again.',
    );
  const kubectl = new Kubectl(context, record.place);
  const connection = await SidecarConnection.open(kubectl, record.pod, { orphanMs: record.orphanMs, tell: warn });
  try {
    const claim = await OpenClaim.open(ownedBy(plan), record, connection);
    return await RunningPod.open({ plan, kubectl, record, layout: layOut(plan), claim, warn }, accept);
  } catch (error) {
    connection.close();
    throw error;
  }
}

async function replaceIfGone(
  kubectl: Kubectl,
  { claim }: ClusterRecord,
  create: () => Promise<unknown>,
): Promise<void> {
  const find = (): Promise<{ metadata: Metadata } | undefined> => kubectl.get('persistentvolumeclaims', claim);
  const found = await find();
  if (found && !found.metadata.deletionTimestamp) return;
  kubectl.context.log.warn(
    `The volume claim ${claim} is gone, with the task's conversations and packages. Its files go to a new one.`,
  );
  await poll({ timeoutMs: CLAIM_REMOVAL_MS, everyMs: 500 }, async () => !(await find()));
  await create();
}

async function sendFiles(claim: OpenClaim, copies: Copy[]): Promise<void> {
  const send = async ({ source, root, kind, skips }: Copy): Promise<unknown> => {
    const { log } = claim.connection;
    const folder = kind === 'file' ? dirname(source) : source;
    const paths = kind === 'file' ? [basename(source)] : [...(await scan(source, { skips, cache: new Map() })).keys()];
    const withheld = paths.filter((path) => holdsKey(folder, path, log));
    if (withheld.length > 0)
      log.warn(`The pod goes without these files of ${folder}, which hold a key: ${printable(named(withheld))}.`);
    const writes = paths.filter((path) => !withheld.includes(path));
    return twinOf(claim.connection, { root }).write(sendChanges(folder, { removals: [], writes }));
  };
  for (const copy of copies.filter(({ kind }) => kind !== 'mail')) await claim.connection.patiently(send(copy));
  await claim.send();
}
