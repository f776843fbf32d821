// Finds what a user may have added to an installed tool: its settings, with their credentials, and its data.
import type { Dirent } from 'node:fs';
import { join } from 'node:path';
import { hasPrivateName, holdsCredential } from '../../../shared/credentials.ts';
import { entriesIn, peek, statsOf } from './host-files.ts';
import type { Omission } from './types.ts';

export interface PrivatePart extends Omission {
  isFolder: boolean;
}

/** Databases, logs and sockets. conda's records keep channel URLs and an environment's variables. */
const DATA_FOLDER = /^(var|run|tmp|logs?|data|backups?|conda-meta|pkgs|envs|\.(?!git$|tools$).*)$/;
const SETTINGS_FOLDER = /^(etc|conf|config|init\.d|condarc\.d)$/;
const DOCUMENT =
  /^(readme|licen[cs]e|notice|copying|changelog|changes|news|contributing|third.?party)|\.(md|rst|html)$/i;
const LIBRARY = /\.(so[.\d]*|a|o|la|jar|rlib|h|hpp)$/;
const MAX_SETTINGS_DEPTH = 5;

/** Looks at the entries of an installation's own folder, and all the way into those that hold settings. */
export function privateParts(folder: string, entries: Dirent[] = entriesIn(folder)): PrivatePart[] {
  return entries.flatMap((entry): PrivatePart[] => {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) return privateFile(path, entry);
    if (DATA_FOLDER.test(entry.name)) return [{ path, reason: 'data', isFolder: true }];
    if (hasPrivateName(entry.name)) return [{ path, reason: 'credential', isFolder: true }];
    // A clone's remote can have a token in its URL.
    if (entry.name === '.git') return privateSettings(path, (name) => ['config', 'FETCH_HEAD'].includes(name));
    return SETTINGS_FOLDER.test(entry.name) ? privateSettings(path) : [];
  });
}

/** Only the files of a folder such as `lib`, whose subfolders are packages. */
export function privateFiles(folder: string): PrivatePart[] {
  return entriesIn(folder).flatMap((entry) =>
    entry.isDirectory() ? [] : privateFile(join(folder, entry.name), entry),
  );
}

export function privateSettings(
  folder: string,
  isWanted: (name: string) => boolean = () => true,
  depth = 1,
): PrivatePart[] {
  return entriesIn(folder).flatMap((entry): PrivatePart[] => {
    const path = join(folder, entry.name);
    if (!isWanted(entry.name)) return [];
    if (!entry.isDirectory()) return privateFile(path, entry);
    const isClosed = depth >= MAX_SETTINGS_DEPTH || entry.name === 'private' || hasPrivateName(entry.name);
    return isClosed ? [{ path, reason: 'credential', isFolder: true }] : privateSettings(path, undefined, depth + 1);
  });
}

function privateFile(path: string, entry: Dirent): PrivatePart[] {
  // A symlink resolves inside the sandbox, where it reaches only what is shown anyway.
  if (entry.isSymbolicLink()) return [];
  // A read-only mount does not stop a connection to a socket.
  if (!entry.isFile()) return [{ path, reason: 'data', isFolder: false }];
  if (DOCUMENT.test(entry.name) || LIBRARY.test(entry.name)) return [];
  return holdsSecret(path, entry.name) ? [{ path, reason: 'credential', isFolder: false }] : [];
}

function holdsSecret(path: string, name: string): boolean {
  const { text, isBinary } = peek(path);
  const isProgram = ((statsOf(path)?.mode ?? 0) & 0o111) !== 0 && /^(#!|.ELF)/.test(text);
  if (!isProgram && hasPrivateName(name)) return true;
  return (
    !isBinary && holdsCredential(text, isProgram || /\.(py|rb|[cm]?js|pl|pm)$/.test(name) ? 'program' : 'settings')
  );
}
