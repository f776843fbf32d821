// The operator's approvals, in the files that the bash sandy also reads and writes.

import type { Context } from '../host/context.ts';
import { readText } from '../shared/files.ts';
import { printable, utcSeconds } from '../shared/text.ts';
import { replaceSynced } from '../store/durable.ts';
import { approvalFile } from '../store/layout.ts';
import { isOnInEnvironment } from './keys.ts';
import { isAbsent } from './presence.ts';

export interface Approval {
  kind: 'passive' | 'settings' | 'dockerfile' | 'gitdir' | 'repository' | 'workspace';
  workspace: string;
  /** A hash of what was approved. Any change to that voids the approval. */
  hash: string;
  /** The names of the approved settings, for a person who reads the file. Never their values. */
  names: string[];
}

export function approvalPath(home: string, { kind, workspace }: Approval): string {
  return approvalFile(home, kind, workspace);
}

export function isApproved(home: string, approval: Approval): boolean {
  const path = approvalPath(home, approval);
  return !isAbsent(path) && readText(path)?.split('\n')[0]?.trim() === approval.hash;
}

export function saveApproval(home: string, approval: Approval, now = new Date()): void {
  const { hash, workspace, names } = approval;
  const lines = [hash, `# workspace: ${printable(workspace)}`, `# approved:  ${utcSeconds(now)}`, ...names];
  replaceSynced(approvalPath(home, approval), `${lines.join('\n')}\n`);
}

export function autoApproves({ env }: Context): boolean {
  return isOnInEnvironment(env, 'SANDY_AUTO_APPROVE_PRIVILEGED');
}
