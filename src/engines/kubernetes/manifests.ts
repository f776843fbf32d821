// The objects that sandy makes. None holds a secret: those go in over the link.
import { dirname } from 'node:path';
import { CLAIM_DIR, COPIES_DIR, END_MARK } from '../../link/sidecar.ts';
import type { ClusterPlan } from '../../plan/cluster.ts';
import type { Plan } from '../../plan/types.ts';
import { GUEST_DIR, LINK_DIR } from '../../shared/layout.ts';
import type { ClusterRecord } from '../../store/schemas/cluster.ts';
import { AGENT, type Pod, SIDECAR } from './objects.ts';
import { labelsOf, type Owned, ownedBy } from './records.ts';
import { podCommand, podScript } from './scripts.ts';
import { type Layout, VOLUMES } from './volumes.ts';

/** A network policy selects sandy's pods by this label. */
export const POD_LABELS = { 'app.kubernetes.io/name': 'sandy-sandbox' };
const MANAGED_BY = { 'app.kubernetes.io/managed-by': 'sandy' };
const MEBIBYTE = 1 << 20;
const GRACE_SECONDS = 10;
const UNPRIVILEGED = { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } };
/** An agent mostly waits for its model, so it asks for little and may use more. */
const AGENT_REQUESTS = { milliCpus: 100, memoryBytes: 512 * MEBIBYTE };
const SIDECAR_RESOURCES = { requests: { cpu: '10m', memory: '64Mi' }, limits: { cpu: '1', memory: '1Gi' } };
const SHARED = { guest: GUEST_DIR, link: LINK_DIR, exit: dirname(END_MARK) };

export function claimManifest(owned: Owned, { claim }: ClusterRecord, cluster: ClusterPlan): object {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name: claim, labels: { ...MANAGED_BY, ...labelsOf(owned) } },
    spec: {
      accessModes: ['ReadWriteOnce'],
      storageClassName: cluster.storageClass,
      resources: { requests: { storage: quantity(cluster.storageBytes) } },
    },
  };
}

/** A pod with the sidecar alone, which is enough to fetch the work from a claim. */
export function sidecarPod(owned: Owned, record: ClusterRecord, name: string): Pod {
  const { template, user, image } = record;
  const mountPaths = { ...SHARED, 'sidecar-tmp': '/tmp', [VOLUMES.copies]: COPIES_DIR, [VOLUMES.claim]: CLAIM_DIR };
  const sidecar = {
    ...container(SIDECAR, image, podCommand('sidecar', podScript('bootstrap.cjs'))),
    resources: SIDECAR_RESOURCES,
    volumeMounts: Object.entries(mountPaths).map(([volume, mountPath]) => ({ name: volume, mountPath })),
  };
  const volumes = [
    ...['guest', 'exit', 'sidecar-tmp', VOLUMES.copies].map((volume) => ({ name: volume, emptyDir: {} })),
    inMemory('link', MEBIBYTE),
    { name: VOLUMES.claim, persistentVolumeClaim: { claimName: record.claim } },
  ];
  const labels = { ...template.labels, ...POD_LABELS, ...MANAGED_BY, ...labelsOf(owned) };
  const spec = {
    ...template.placement,
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: GRACE_SECONDS,
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    // The pod's name would be its host name, and change with each run.
    hostname: 'sandy',
    dnsPolicy: 'None',
    dnsConfig: { nameservers: ['127.0.0.1'] },
    runtimeClassName: record.runtimeClass,
    imagePullSecrets: record.pullSecret ? [{ name: record.pullSecret }] : undefined,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: user.uid,
      runAsGroup: user.gid,
      fsGroup: user.gid,
      // Otherwise each start would walk the claim, and make every file writable for the group.
      fsGroupChangePolicy: 'OnRootMismatch',
      seccompProfile: { type: 'RuntimeDefault' },
      sysctls: [{ name: 'net.ipv4.ip_unprivileged_port_start', value: '0' }],
    },
    containers: [sidecar],
    volumes,
  };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name, labels, annotations: template.annotations }, spec };
  return pod;
}

export function sandboxPod(plan: Plan, cluster: ClusterPlan, record: ClusterRecord, layout: Layout): Pod {
  const pod = sidecarPod(ownedBy(plan), record, record.pod);
  const { metadata, spec } = pod;
  const milliCpus = Math.round(cluster.cpus * 1000);
  const requests = {
    cpu: `${Math.min(milliCpus, AGENT_REQUESTS.milliCpus)}m`,
    memory: quantity(Math.min(cluster.memoryBytes, AGENT_REQUESTS.memoryBytes)),
    ...record.template.requests,
  };
  const agent = {
    ...container(AGENT, record.image, podCommand('await-guest', ...layout.links.flat())),
    workingDir: plan.guest.workspace,
    env: [{ name: 'HOME', value: verbatim(plan.guest.home) }],
    resources: { requests, limits: { cpu: `${milliCpus}m`, memory: quantity(cluster.memoryBytes) } },
    volumeMounts: [
      ...Object.entries(SHARED).map(([name, mountPath]) => ({ name, mountPath, readOnly: name !== 'exit' })),
      ...layout.mounts,
    ],
  };
  // The generated files travel as annotations, which takes no object beside the pod and no right to make one.
  const files = layout.generated.map((content, index) => ({
    key: `sandy.file-${index}`,
    content,
    path: String(index),
  }));
  const items = files.map(({ key, path }) => ({ path, fieldRef: { fieldPath: `metadata.annotations['${key}']` } }));
  const annotations = {
    // An autoscaler would otherwise drain a node with an agent at work, to save the node.
    'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
    ...metadata.annotations,
    'kubectl.kubernetes.io/default-container': AGENT,
    ...Object.fromEntries(files.map(({ key, content }) => [key, content])),
  };
  const volumes = [
    ...(spec.volumes ?? []),
    ...Object.entries(layout.scratch).map(([name, bytes]) => inMemory(name, bytes)),
    { name: VOLUMES.generated, downwardAPI: { items } },
  ];
  return {
    ...pod,
    metadata: { ...metadata, annotations },
    spec: {
      ...spec,
      initContainers: cluster.fence === 'init-container' ? [fenceContainer(record.image)] : undefined,
      containers: [...spec.containers, agent],
      volumes,
    },
  };
}

/** What admission has added to the pod that could carry a credential in, or traffic out. */
export function additionsTo(asked: Pod, admitted: Pod): string[] {
  const partsOf = ({ spec }: Pod): string[] => [
    ...[...spec.containers, ...(spec.initContainers ?? [])].map(({ name }) => `the container ${name}`),
    ...(spec.volumes ?? []).map(({ name }) => `the volume ${name}`),
    ...(['hostNetwork', 'hostPID', 'hostIPC'] as const).filter((field) => spec[field]),
  ];
  return partsOf(admitted).filter((part) => !partsOf(asked).includes(part));
}

function fenceContainer(image: string): { name: string } {
  const fence = {
    ...container('fence', image, ['python3', '-I', '-c', podScript('drop-interfaces.py')]),
    resources: SIDECAR_RESOURCES,
    // Only root gets the use of a capability that is added.
    securityContext: {
      ...UNPRIVILEGED,
      runAsNonRoot: false,
      runAsUser: 0,
      capabilities: { drop: ['ALL'], add: ['NET_ADMIN'] },
    },
  };
  return fence;
}

function container(name: string, image: string, argv: string[]): { name: string; [field: string]: unknown } {
  return {
    name,
    image,
    command: argv.map(verbatim),
    securityContext: UNPRIVILEGED,
    terminationMessagePolicy: 'FallbackToLogsOnError',
  };
}

function inMemory(name: string, bytes: number): { name: string; emptyDir: object } {
  return { name, emptyDir: { medium: 'Memory', sizeLimit: quantity(bytes) } };
}

function quantity(bytes: number): string {
  return `${Math.ceil(bytes / MEBIBYTE)}Mi`;
}

/** Kubernetes expands `$(NAME)` in a command and in a variable's value. */
function verbatim(text: string): string {
  return text.split('$').join('$$');
}
