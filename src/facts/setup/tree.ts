// Reads the user's files and directories. Symlinks are followed here, so that inside they are plain files.
import { basename, dirname, join } from 'node:path';
import { holdsCredential, looksPrivate } from '../../shared/credentials.ts';
import { unless } from '../../shared/errors.ts';
import { isWithin } from '../../shared/paths.ts';
import * as untrusted from '../../untrusted/index.ts';
import { isAgentWritable, linkInWorkspace } from '../user-files.ts';
import type { Inventory } from './inventory.ts';

export interface Located {
  /** As the user's agent names it. */
  source: string;
  /** Free of symlinks. */
  real: string;
  kind: 'file' | 'folder';
}

export interface TreeFile extends Located {
  target: string;
  size: number;
  isExecutable: boolean;
}

/** A tree as it would be copied. `bulky` are the parts that are too large for that. */
export interface Tree {
  files: TreeFile[];
  bulky: (Located & { target: string })[];
  /** A mount of it would show the same. */
  isWhole: boolean;
}

export const MAX_FILE_BYTES = 512 << 10;
const MAX_ENTRIES = 400;
export const SKIPPED = ['.git', '.DS_Store', '__pycache__'];
export const DEPENDENCIES = ['node_modules', '.venv', 'venv'];
/** Hooks often record the prompts and commands of every project beside themselves. */
const LOG = /\/logs?$|\.(log|jsonl)$/;

/**
 * `undefined` if nothing is there, or if it must not go in. The user is told of the second.
 * `onlyToList`: some files are to be picked from this directory by name, so it may also hold the agent's login.
 */
export function locate(inventory: Inventory, source: string, onlyToList = false): Located | undefined {
  const { context, placement, agent } = inventory;
  const end = untrusted.follow('/', source);
  const shown = inventory.shown(source);
  if (end.kind !== 'file' && end.kind !== 'folder') return undefined;
  const link = linkInWorkspace(context, end, placement.workspace);
  if (link) {
    inventory.warn(
      `${source} leads through ${link}, a link in a workspace, so the sandbox does without it. If you did not make that link, remove it.`,
    );
    return undefined;
  }
  const isLinked = end.links.length > 0 && basename(end.path) !== basename(source);
  const login = onlyToList ? [] : [inventory.source(agent.login.path)];
  const holdsTooMuch = [context.userHome, context.home, ...login].some((it) => isWithin(end.path, it));
  if (holdsTooMuch || isWithin(context.home, end.path) || (isLinked && looksPrivate(basename(end.path)))) {
    inventory.note(`${shown} is left out: it leads to ${inventory.shown(end.path)}, which holds private files.`);
    return undefined;
  }
  return { source, real: end.path, kind: end.kind };
}

/** `undefined` for a tree with too many entries to copy at each launch. */
export function survey(inventory: Inventory, top: Located, target: string, withoutLogs = false): Tree | undefined {
  const tree: Tree = { files: [], bulky: [], isWhole: true };
  let entries = 0;
  const visit = (found: Located, target: string, above: string[]): boolean => {
    if (++entries > MAX_ENTRIES) return false;
    const { size = 0, mode = 0 } = found.kind === 'file' ? (untrusted.statAt(found.real) ?? {}) : {};
    if (size > MAX_FILE_BYTES || DEPENDENCIES.includes(basename(target))) tree.bulky.push({ ...found, target });
    else if (found.kind === 'file') tree.files.push({ ...found, target, size, isExecutable: (mode & 0o100) !== 0 });
    else if (!above.includes(found.real)) {
      return children(inventory, found).every((child) => {
        const isLog = withoutLogs && LOG.test(child.source);
        tree.isWhole &&= !isLog && dirname(child.real) === found.real;
        return isLog || visit(child, join(target, basename(child.source)), [...above, found.real]);
      });
    }
    return true;
  };
  return visit(top, target, []) ? tree : undefined;
}

export function children(inventory: Inventory, folder: Located): Located[] {
  const entries = untrusted.entriesAt(folder.real);
  if (!entries) inventory.note(`${inventory.shown(folder.source)} is left out: it is not readable.`);
  return (entries ?? []).flatMap(({ name, kind }): Located[] => {
    const source = join(folder.source, name);
    if (SKIPPED.includes(name) || kind === 'other') return [];
    if (kind !== 'link') return [{ source, real: join(folder.real, name), kind }];
    const found = locate(inventory, source);
    return found ? [found] : [];
  });
}

export function readBytes(inventory: Inventory, file: Located, maxBytes = MAX_FILE_BYTES): Buffer | undefined {
  try {
    const bytes = unless(['EACCES', 'EPERM'], () => untrusted.readFile('/', file.real.slice(1), maxBytes));
    if (!bytes) inventory.warn(`${inventory.shown(file.source)} is not readable, so the sandbox does without it.`);
    return bytes;
  } catch (error) {
    if (!(error instanceof untrusted.UntrustedPathError)) throw error;
    inventory.warn(
      `${inventory.shown(file.source)} is too large or not a regular file, so the sandbox does without it.`,
    );
    return undefined;
  }
}

export function isInWorkspace({ context, placement }: Inventory, { real }: Located): boolean {
  return isAgentWritable(context, placement.workspace, real);
}

/** Shows a file or a directory inside, read-only. False if that cannot be. */
export function mount(inventory: Inventory, found: Located, target: string): boolean {
  // An agent could swap what lies in a workspace for a symlink, between this look and the engine's mount.
  if (isInWorkspace(inventory, found) || inventory.room.mounts-- <= 0) return false;
  const { mounts } = inventory.facts;
  mounts.push({ kind: 'bind', role: 'tool', source: found.real, target, readOnly: true });
  for (const name of found.kind === 'folder' ? ['.env', '.git/config'] : []) {
    if (!holdsCredential(untrusted.textAt(join(found.real, name)) ?? '', 'settings')) continue;
    mounts.push({ kind: 'file', role: 'guard', target: join(target, name), content: '' });
    inventory.note(`${inventory.shown(join(found.source, name))} holds a credential, and is empty inside.`);
  }
  return true;
}
