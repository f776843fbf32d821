// Finds what a write would bring into the workspace that a sandbox's guards keep out.
import { dirname } from 'node:path';
import { ToolFileFinder } from '../protection/tool-files.ts';
import * as untrusted from '../untrusted/index.ts';
import { foldName } from '../workspace/spellings.ts';
import type { ChangePlan } from './change-types.ts';
import { isLeaf } from './changes.ts';
import type { History } from './history.ts';
import { type Entry, isFolder, isGitName, nameOf } from './trees.ts';

export type Protected = ChangePlan['protected'];

const MAX_LINKS = 40;
const SET_ID = 0o6000;

/** Why a path is protected by its name alone, in any spelling and at any depth. */
export function whyProtected(path: string): string | undefined {
  const names = path.split('/').map(foldName);
  if (names.includes('.sandy')) return "holds sandy's settings";
  if (names.at(-1) === '.gitmodules') return 'tells git what to clone';
  const finder = ToolFileFinder.forDisk(true);
  const row = finder.rowFor(path);
  return row?.kind === 'readOnly' ? `is obeyed by ${row.tool.name}` : undefined;
}

export async function protectedChanges(history: History, before: Entry, after: Entry): Promise<Protected> {
  const { trees } = history.store;
  const found: Protected = [];
  for (const [path, was, is] of trees.differences(before, after)) {
    const names = path.split('/');
    const start = names.findIndex(isGitName);
    if (!isLeaf(was) && !isLeaf(is)) continue;
    if (start >= 0) {
      const isObeyed =
        start === names.length - 1 || names.slice(start).some((it) => /^(config.*|hooks|commondir)$/.test(it));
      if (isObeyed && !names.includes('refs')) found.push({ path, reason: 'is obeyed by git' });
      continue;
    }
    const folder = trees.at(after, names.slice(0, -1).join('/'));
    const has = (name: string): boolean => [...trees.list(folder).keys()].some((it) => foldName(it) === name);
    const isBare =
      is &&
      /^(head|config|commondir)$/.test(foldName(nameOf(path))) &&
      has('head') &&
      (has('commondir') || has('objects'));
    const reason =
      whyProtected(path) ??
      (isBare ? 'makes its directory a repository, whose config git obeys' : undefined) ??
      (is?.kind === 'file' && is.mode & SET_ID
        ? 'is setuid or setgid, so whoever runs it has your rights'
        : undefined) ??
      (is?.kind === 'link' ? await whyLinkIsRisky(history, after, path) : undefined);
    if (reason) found.push({ path, reason });
  }
  return found;
}

/** Follows a symlink within the tree, as the system will once the tree is written. */
async function whyLinkIsRisky({ store, place }: History, tree: Entry, link: string): Promise<string | undefined> {
  const { trees, objects } = store;
  const finder = ToolFileFinder.forDisk(true);
  const read = async (entry: Entry): Promise<string> => untrusted.decodePath(await objects.read(entry));
  const text = await read(trees.at(tree, link) as Entry);
  const out = `is a symlink that leads out of the workspace, to ${text}`;
  const at = dirname(link) === '.' ? [] : dirname(link).split('/');
  const pending = [nameOf(link)];
  for (let name = pending.shift(), links = 0; name !== undefined; name = pending.shift()) {
    if (name === '..' && at.pop() === undefined) return out;
    if (name === '..' || name === '.' || name === '') continue;
    const listing = trees.list(trees.at(tree, at.join('/')));
    const real = listing.has(name) ? name : ([...listing.keys()].find((it) => foldName(it) === foldName(name)) ?? name);
    const entry = listing.get(real);
    if (foldName(real) === '.git') return 'is a symlink into a git directory';
    if (entry?.kind === 'hidden') return 'is a symlink to a hidden file';
    if (entry?.kind !== 'link') {
      at.push(real);
      continue;
    }
    if (++links > MAX_LINKS) return undefined;
    const target = await read(entry);
    if (target.startsWith('/') && !`${target}/`.startsWith(`${place.workspace}/`)) return out;
    if (target.startsWith('/')) at.length = 0;
    pending.unshift(...(target.startsWith('/') ? target.slice(place.workspace.length) : target).split('/'));
  }
  // A link such as `.github` gives protected names to files that have none.
  const isGateway = finder.begins(nameOf(link)) && isFolder(trees.at(tree, at.join('/')));
  return isGateway ? 'is a symlink to a directory that a host tool reads under this name' : undefined;
}
