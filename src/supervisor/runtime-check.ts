// An engine runs whatever program is registered under a runtime's name, so the guest looks at the kernel that it got.
import { bootId } from '../host/process-identity.ts';
import type { ExpectedRuntime } from '../link/protocol.ts';
import type { Plan } from '../plan/types.ts';
import { SandyError } from '../shared/errors.ts';
import { DIRECTFS_RISK, runtimeKind } from '../shared/oci-runtime.ts';

export class WrongRuntime extends SandyError {}

/** What the guest must find before it sets anything up. */
export function expectedRuntime({ runtime }: Plan): ExpectedRuntime | undefined {
  return runtime === undefined ? undefined : { name: runtime, hostBootId: bootId() };
}

/** `verdict` is the guest's answer. It counts only before the first command, when no agent can have forged it. */
export function requireRuntime({ runtime, cluster }: Plan, verdict: unknown): void {
  if (runtime === undefined || verdict === 'fits') return;
  const refusal = (found: string, fix: string): WrongRuntime =>
    new WrongRuntime('start_failed', `SANDY_RUNTIME is ${runtime}, but ${found}, so nothing was started.`, fix);
  if (verdict === 'directfs')
    throw refusal(`with its flags ${DIRECTFS_RISK}`, 'Give runsc --directfs=false. sandy --doctor shows the set-up.');
  const orClass = cluster?.runtimeClass ? ' In a cluster, check SANDY_KUBERNETES_RUNTIME_CLASS.' : '';
  const mend = `Check which program the engine has registered as ${runtime}. sandy --doctor shows it.${orClass}`;
  const kind = runtimeKind(runtime);
  if (kind === 'gvisor') throw refusal("the sandbox's kernel is not gVisor", mend);
  if (kind === 'kata') throw refusal('the sandbox has no virtual machine of its own', mend);
  throw refusal(
    "the sandbox's kernel is gVisor",
    'gVisor needs other limits than a Linux kernel. Register it under a name that contains runsc or gvisor, and set that.',
  );
}
