import { basename } from 'node:path';
import { sha256 } from '../shared/hash.ts';

/** Which sandbox is meant. A command derives it once, and passes it on. */
export interface SandboxIdentity {
  /** Names its directories under `SANDY_HOME`, its lock and its container. */
  id: string;
  /** The physical path of its project on the host. */
  workspace: string;
  /** Absent for the workspace's own sandbox. */
  task?: string;
}

/** How a sandbox's id ends. The group holds the digits. */
export const ID_HASH = /-([0-9a-f]{8})$/;

/** The sandbox of the workspace at this physical path. The bash sandy gives it the same id. */
export function identifySandbox(workspace: string): SandboxIdentity {
  const stem = basename(workspace).replace(/[^A-Za-z0-9._-]/g, '') || 'project';
  return { id: `${stem}-${sha256(workspace).slice(0, 8)}`, workspace };
}
