// Why a pod or its agent has ended.
import { ORPHANED } from '../../link/sidecar.ts';
import { SandyError } from '../../shared/errors.ts';
import { AGENT, type Pod, SIDECAR, stateOf } from './objects.ts';

const KEPT = "The work is kept on the task's claim. Launch the task again to go on.";

/** Set once the sidecar cannot be reached any more. `pod` is absent when it is gone. */
export function endOfPod(pod: Pod | undefined): SandyError | undefined {
  const { phase, reason, message = '', conditions = [] } = pod?.status ?? {};
  const disruption = conditions.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True');
  const sidecar = pod && stateOf(pod, SIDECAR)?.terminated;
  if (disruption?.reason === 'DeletionByTaintManager')
    return ended(`The pod's node ${pod?.spec.nodeName} was lost or tainted.`);
  if (disruption || reason === 'Evicted') return ended(`The pod was evicted: ${message || disruption?.message}`);
  if (!pod || pod.metadata.deletionTimestamp) return ended('The pod was deleted.');
  if (sidecar?.exitCode === ORPHANED)
    return ended(
      'The pod ended by itself, since its supervisor was away for too long.',
      `${KEPT} SANDY_KUBERNETES_ORPHAN_TIMEOUT sets that time.`,
    );
  if (sidecar) return endOfContainer(pod, SIDECAR);
  const failedInit = pod.status?.initContainerStatuses?.find(({ state }) => state?.terminated?.exitCode);
  const said = failedInit?.state?.terminated?.message ?? `${reason ?? ''} ${message}`.trim();
  return phase === 'Failed' || phase === 'Succeeded' ? ended(`The pod has ended: ${said}`) : undefined;
}

export function endOfAgent(pod: Pod | undefined): SandyError | undefined {
  return endOfPod(pod) ?? (pod && endOfContainer(pod, AGENT));
}

function endOfContainer(pod: Pod, container: string): SandyError | undefined {
  const terminated = stateOf(pod, container)?.terminated;
  if (!terminated) return undefined;
  const { reason, message = '', exitCode } = terminated;
  if (reason === 'OOMKilled' && container === AGENT)
    return ended('The sandbox ran out of memory.', `Raise SANDY_MEM. ${KEPT}`);
  if (/exec format error/i.test(message))
    return ended(
      `The image is for another kind of processor than the node ${pod.spec.nodeName} has.`,
      'Select nodes by kubernetes.io/arch in SANDY_KUBERNETES_TEMPLATE, or build on a machine like them and set SANDY_KUBERNETES_IMAGE.',
    );
  if (reason === 'StartError' || exitCode === 127)
    return ended(
      `The image cannot run a sandbox: ${message.trim().slice(-300)}`,
      'Set SANDY_KUBERNETES_IMAGE to one that sandy --build-only has pushed, or unset it.',
    );
  return ended(
    `The pod's container ${container} ended with status ${exitCode} (${reason}). ${message.trim().slice(-500)}`.trim(),
  );
}

function ended(cause: string, fix = KEPT): SandyError {
  return new SandyError('sandbox_ended', cause, fix);
}
