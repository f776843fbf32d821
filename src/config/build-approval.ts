import { posix } from 'node:path';
import { SandyError } from '../shared/errors.ts';
import { sha256 } from '../shared/hash.ts';
import { byteOrder } from '../shared/text.ts';
import * as untrusted from '../untrusted/index.ts';
import type { Approval } from './approvals.ts';

/** For all the files together, since they are held in memory until the build. */
const MAX_BYTES = 256 << 20;
const SETTINGS = ['config', '.secrets'];

/** Whether the workspace has a `.sandy/Dockerfile`. `irregular` means a symlink on the way, or not a regular file. */
export function dockerfileState(workspace: string): 'absent' | 'irregular' | 'plain' {
  const { kind, links } = untrusted.follow(workspace, '.sandy/Dockerfile');
  if (!kind) return 'absent';
  return kind === 'file' && links.length === 0 ? 'plain' : 'irregular';
}

/**
 * The approval that `.sandy/Dockerfile` needs, and the files that its hash covers, by their paths below `.sandy`. A
 * build must take its context from `files` alone: symlinks and files named like settings are left out at any depth.
 */
export function buildApproval(workspace: string): { approval: Approval; files: Map<string, Buffer> } {
  const pathsIn = (folder: string): string[] =>
    untrusted.listAllEntries(workspace, `.sandy/${folder}`).flatMap(({ name, kind }) => {
      if (kind === 'folder') return pathsIn(posix.join(folder, name));
      return kind === 'file' && !SETTINGS.includes(name) ? [posix.join(folder, name)] : [];
    });
  const files = new Map<string, Buffer>();
  let room = MAX_BYTES;
  for (const path of pathsIn('').sort(byteOrder)) {
    if ((untrusted.statEntry(workspace, `.sandy/${path}`)?.size ?? 0) > room)
      throw new SandyError(
        'limit_exceeded',
        `${workspace}/.sandy holds more than 256 MiB.`,
        'Move its large files elsewhere.',
      );
    const bytes = untrusted.readFile(workspace, `.sandy/${path}`, room);
    if (bytes) files.set(path, bytes);
    room -= bytes?.length ?? 0;
  }
  // A line feed in a name could pass for two files.
  const listing = [...files].map(([path, bytes]) => `${sha256(bytes)}  ${path.replaceAll('\n', '\0')}\n`).join('');
  return { approval: { kind: 'dockerfile', workspace, hash: sha256(listing), names: [] }, files };
}
