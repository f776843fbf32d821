// Some releases of Docker Desktop start a container without its nested mounts, and every guard is such a mount.
import type { ExpectedMount } from '../link/protocol.ts';
import type { Plan } from '../plan/types.ts';
import { SandyError } from '../shared/errors.ts';

export class MountsMissing extends SandyError {}

/** What the guest must find before it sets anything up. */
export function expectedMounts({ mounts }: Plan): ExpectedMount[] {
  return mounts.map((mount) => ({
    target: mount.target,
    readOnly: mount.kind === 'file' || (mount.kind === 'bind' && mount.readOnly),
  }));
}

/** `missing` is the guest's answer. */
export function requireMounts(engine: string, missing: unknown): void {
  if (!Array.isArray(missing) || missing.length === 0) return;
  throw new MountsMissing(
    'start_failed',
    `The engine ${engine} left out a mount, or made it writable, so nothing was started: ${missing.join(', ')}`,
    'Launch again. If this repeats, update the engine or set SANDY_ENGINE to another.',
  );
}
