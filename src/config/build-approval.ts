import { posix } from 'node:path';
import { sha256 } from '../shared/hash.ts';
import { byteOrder } from '../shared/text.ts';
import { follow, listEntries, readFile } from '../untrusted/index.ts';
import type { Approval } from './approvals.ts';

const MAX_FILE_BYTES = 256 << 20;
const SETTINGS = ['config', '.secrets'];

/** An `irregular` one lies behind a link, or is no regular file. */
export function dockerfileState(workspace: string): 'absent' | 'irregular' | 'plain' {
  const { kind, links } = follow(workspace, '.sandy/Dockerfile');
  if (!kind) return 'absent';
  return kind === 'file' && links.length === 0 ? 'plain' : 'irregular';
}

/**
 * What approving `.sandy/Dockerfile` approves, with those very files by their paths below `.sandy`. A build must take
 * its context from `files` alone: links and files named like settings are left out at any depth.
 */
export function buildApproval(workspace: string): { approval: Approval; files: Map<string, Buffer> } {
  const pathsIn = (folder: string): string[] =>
    (listEntries(workspace, `.sandy/${folder}`) ?? []).flatMap(({ name, kind }) => {
      if (kind === 'folder') return pathsIn(posix.join(folder, name));
      return kind === 'file' && !SETTINGS.includes(name) ? [posix.join(folder, name)] : [];
    });
  const files = new Map<string, Buffer>();
  for (const path of pathsIn('').sort(byteOrder)) {
    const bytes = readFile(workspace, `.sandy/${path}`, MAX_FILE_BYTES);
    if (bytes) files.set(path, bytes);
  }
  // A line feed in a name could pass for two files.
  const listing = [...files].map(([path, bytes]) => `${sha256(bytes)}  ${path.replaceAll('\n', '\0')}\n`).join('');
  return { approval: { kind: 'dockerfile', workspace, hash: sha256(listing), names: [] }, files };
}
