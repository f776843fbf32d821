// Stands in for a storage driver: `cluster-provisioner.mjs FOLDER NODE...` gives each claim a folder as its volume.
// The volumes are of type `local`, because the kubelet applies fsGroup to those and not to a hostPath.
import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const PROVISIONER = 'lab.invalid/folder';
const [folder, ...nodes] = process.argv.slice(2);
const provisioned = new Set();

watch('persistentvolumeclaims', provision);
watch('persistentvolumes', reclaim);

function provision({ metadata: { name, namespace, uid, annotations = {} }, spec }) {
  if (annotations['volume.kubernetes.io/storage-provisioner'] !== PROVISIONER) return;
  if (spec.volumeName || provisioned.has(uid)) return;
  // The scheduler names a node only for a class that waits for its first consumer.
  const chosen = annotations['volume.kubernetes.io/selected-node'];
  const onNodes = { key: 'kubernetes.io/hostname', operator: 'In', values: chosen ? [chosen] : nodes };
  const path = join(folder, `pvc-${uid}`);
  mkdirSync(path, { recursive: true, mode: 0o755 });
  const volume = {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: `pvc-${uid}`, annotations: { 'pv.kubernetes.io/provisioned-by': PROVISIONER } },
    spec: {
      accessModes: spec.accessModes,
      capacity: { storage: spec.resources.requests.storage },
      claimRef: { name, namespace, uid },
      local: { path },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [onNodes] }] } },
      persistentVolumeReclaimPolicy: 'Delete',
      storageClassName: spec.storageClassName,
    },
  };
  execFileSync('kubectl', ['create', '--raw', '/api/v1/persistentvolumes', '-f', '-'], {
    input: JSON.stringify(volume),
  });
  provisioned.add(uid);
}

function reclaim({ metadata: { name, annotations = {}, deletionTimestamp }, spec, status }) {
  if (annotations['pv.kubernetes.io/provisioned-by'] !== PROVISIONER || deletionTimestamp) return;
  if (status.phase !== 'Released' || spec.persistentVolumeReclaimPolicy !== 'Delete') return;
  rmSync(join(folder, name), { recursive: true, force: true });
  execFileSync('kubectl', ['delete', '--raw', `/api/v1/persistentvolumes/${name}`]);
}

/** A watch starts with every object that exists, so renewing it each minute also retries whatever has failed. */
function watch(resource, handle) {
  const args = ['get', '--raw', `/api/v1/${resource}?watch=1&timeoutSeconds=60`];
  const kubectl = spawn('kubectl', args, { stdio: ['ignore', 'pipe', 'inherit'] });
  kubectl.on('close', () => setTimeout(watch, 200, resource, handle));
  createInterface(kubectl.stdout).on('line', (line) => {
    try {
      const { type, object } = JSON.parse(line);
      if (type === 'ERROR') throw new Error(object.message);
      if (type === 'ADDED' || type === 'MODIFIED') handle(object);
    } catch (error) {
      process.stderr.write(`${error}\n`);
    }
  });
}
