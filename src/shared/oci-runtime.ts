// What sandy concludes from the name of an OCI runtime. The sandbox checks that conclusion from inside.

/** `shared`: it runs on the engine's own kernel. `unknown`: sandy assumes nothing of it, except that it is not gVisor. */
export type RuntimeKind = 'gvisor' | 'kata' | 'shared' | 'unknown';

/** `undefined` is the engine's default runtime. */
export function runtimeKind(name: string | undefined): RuntimeKind {
  if (name === undefined) return 'shared';
  if (/runsc|gvisor/i.test(name)) return 'gvisor';
  if (/kata/i.test(name)) return 'kata';
  return /^(runc|crun|youki|io\.containerd\.runc\.v2)$/.test(name) ? 'shared' : 'unknown';
}

/** With directfs, which is its default, runsc carries out an open's O_TRUNC before it sees that the mount is read-only. */
export const DIRECTFS_RISK = 'the agent could empty a file in a read-only directory';
