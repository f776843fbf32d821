// What `--doctor` asks of a cluster. It creates nothing: the pod and the claim go through admission as dry runs.
import type { Context } from '../../host/context.ts';
import type { ClusterPlan } from '../../plan/cluster.ts';
import type { Plan } from '../../plan/types.ts';
import { asSandyError, SandyError } from '../../shared/errors.ts';
import type { ClusterRecord } from '../../store/schemas/cluster.ts';
import type { EngineCheck } from '../types.ts';
import { gapIn, WAYS_TO_A_FENCE } from './fence.ts';
import { builderFor, knownImage, requireImageSource } from './image.ts';
import { Kubectl } from './kubectl.ts';
import { draftRecord } from './launch.ts';
import { claimManifest, sandboxPod } from './manifests.ts';
import type { Pod } from './objects.ts';
import { requireUnaltered } from './pods.ts';
import { requireNoCredentials } from './preconditions.ts';
import { newName, ownedBy } from './records.ts';
import { layOut } from './volumes.ts';

/** examples/kubernetes/role.yaml grants exactly these. */
export const RIGHTS = [
  { resource: 'pods', verbs: ['create', 'get', 'list', 'watch', 'delete'] },
  { resource: 'pods', subresource: 'exec', verbs: ['create', 'get'] },
  { resource: 'persistentvolumeclaims', verbs: ['create', 'get', 'list', 'delete'] },
  { resource: 'events', verbs: ['list'] },
  { group: 'networking.k8s.io', resource: 'networkpolicies', verbs: ['list'] },
];

const PROVEN_LATER = 'which each launch proves before an agent runs';

export async function examineCluster(context: Context, plan: Plan): Promise<EngineCheck[]> {
  const cluster = plan.cluster as ClusterPlan;
  // Only the scratch space and the generated files matter to admission, and the workspace may be no task.
  const layout = layOut({ ...plan, mounts: plan.mounts.filter(({ kind }) => kind !== 'bind') });
  let found: { kubectl: Kubectl; record: ClusterRecord } | undefined;
  const reach = await check('cluster', async () => {
    const record = await draftRecord(context, plan, layout, knownImage(context, plan.image) ?? 'not-pushed-yet');
    const kubectl = new Kubectl(context, record.place);
    const version = await kubectl.serverVersion();
    found = { kubectl, record };
    return `Kubernetes ${version}, context ${record.place.context ?? 'of this pod'}, namespace ${record.place.namespace}`;
  });
  const local = [
    await check('cluster:image', () => describeImage(context, plan)),
    await check(
      'cluster:keys',
      async () =>
        requireNoCredentials(plan) ?? "your settings put none in the pod. A launch also searches the task's files",
    ),
  ];
  if (!found) return [reach, ...local];
  const { kubectl, record } = found;
  const pod = sandboxPod(plan, cluster, record, layout);
  const admit = async (): Promise<string> => {
    const claim = claimManifest(ownedBy(plan), { ...record, claim: newName(plan.sandbox.id) }, cluster);
    requireUnaltered(pod, await kubectl.create('pods', pod, { isDryRun: true }));
    await kubectl.create('persistentvolumeclaims', claim, { isDryRun: true });
    return 'a pod and its claim would be admitted';
  };
  const remote = await Promise.all([
    check('cluster:rights', () => describeRights(kubectl)),
    check('cluster:admission', admit),
    check('cluster:storage', () => describeStorage(kubectl, cluster)),
    check('cluster:fence', () => describeFence(kubectl, cluster, pod)),
  ]);
  return [reach, ...remote, ...local];
}

async function check(name: string, describe: () => Promise<string>): Promise<EngineCheck> {
  try {
    return { name, status: 'ok', detail: await describe() };
  } catch (error) {
    const { message, fix } = asSandyError(error);
    return { name, status: 'fail', detail: message, fix };
  }
}

async function describeImage(context: Context, { image }: Plan): Promise<string> {
  requireImageSource(image);
  const known = knownImage(context, image);
  if (known) return known;
  const builder = await builderFor(context);
  return `${builder.name} would build it, and push it to ${image.repository}`;
}

async function describeRights(kubectl: Kubectl): Promise<string> {
  const lacking = RIGHTS.map(async ({ verbs, ...what }) => {
    const refused: string[] = [];
    for (const verb of verbs) {
      const spec = { resourceAttributes: { ...what, verb, namespace: kubectl.place.namespace } };
      const review = { apiVersion: 'authorization.k8s.io/v1', kind: 'SelfSubjectAccessReview', spec };
      const url = `/apis/${review.apiVersion}/selfsubjectaccessreviews`;
      if (!(await kubectl.post<{ status: { allowed: boolean } }>(url, review)).status.allowed) refused.push(verb);
    }
    return refused.length > 0
      ? `${refused.join(', ')} ${what.resource}${what.subresource ? `/${what.subresource}` : ''}`
      : [];
  });
  const missing = (await Promise.all(lacking)).flat();
  if (missing.length === 0) return 'you have all that sandy needs';
  throw new SandyError(
    'permission_denied',
    `you may not: ${missing.join('; ')}`,
    "Have your account bound to the role in sandy's examples/kubernetes/role.yaml.",
  );
}

async function describeStorage(kubectl: Kubectl, { storageClass }: ClusterPlan): Promise<string> {
  const classes = await kubectl.storageClasses().catch(() => undefined);
  if (!classes) return `${storageClass ?? 'the default class'}, which you may not look up`;
  const isDefault = (it: (typeof classes)[number]): boolean =>
    it.annotations?.['storageclass.kubernetes.io/is-default-class'] === 'true';
  const chosen = classes.find((it) => (storageClass ? it.name === storageClass : isDefault(it)));
  if (chosen) return `the class ${chosen.name}`;
  throw new SandyError(
    'invalid_setting',
    `the cluster has no ${storageClass ? `storage class named ${storageClass}` : 'default storage class'}`,
    `Set SANDY_KUBERNETES_STORAGE_CLASS to one of: ${classes.map(({ name }) => name).join(', ')}`,
  );
}

async function describeFence(kubectl: Kubectl, { fence, runtimeClass }: ClusterPlan, pod: Pod): Promise<string> {
  if (fence === 'init-container') return `an init container, ${PROVEN_LATER}`;
  const policies = kubectl.list('networkpolicies').catch((error) => (runtimeClass ? [] : Promise.reject(error)));
  const gap = gapIn(await policies, pod.metadata.labels ?? {});
  const ways = [
    ...(runtimeClass ? [`the runtime class ${runtimeClass}, if it gives a pod no network`] : []),
    ...(gap ? [] : ['a network policy']),
  ];
  if (ways.length > 0) return `${ways.join(', or else ')}, ${PROVEN_LATER}`;
  throw new SandyError('start_failed', `a pod would have none: ${gap}`, WAYS_TO_A_FENCE);
}
