import { dirname, join, relative, resolve } from 'node:path';
import type { Context } from '../host/context.ts';
import { readText } from '../shared/files.ts';
import { isWithin } from '../shared/paths.ts';
import { byteOrder, printable } from '../shared/text.ts';
import { updateSynced } from '../store/durable.ts';
import { IN_SANDBOX } from '../store/layout.ts';
import * as untrusted from '../untrusted/index.ts';
import type { Workspace } from './identity.ts';

export interface EscapingLink {
  /** Relative to the workspace. */
  link: string;
  /** Where it ends on the host. */
  source: string;
  /** Where it leads inside. Absent when it gets there through another link. */
  target: string | undefined;
}

export type Access = 'read' | 'write';

const LINK_LISTS = { write: IN_SANDBOX.writableSymlinks, read: IN_SANDBOX.readOnlySymlinks };
const MAX_DEPTH = 8;

/** The links that lead out of the workspace to something in the user's home. Any other resolves within the sandbox. */
export function escapingLinks(
  { home, userHome, log }: Context,
  workspace: Workspace,
  paths: string[],
  isMounted: (source: string) => boolean,
): EscapingLink[] {
  const tooDeep: string[] = [];
  const found = paths.flatMap((path): EscapingLink[] => {
    const link = relative(workspace.path, path);
    const { path: source, kind, links } = untrusted.follow(workspace.path, link);
    const text = links[0]?.text;
    if (!text || !kind || kind === 'other' || isWithin(workspace.path, source)) return [];
    if (isWithin(source, home) || isWithin(home, source)) {
      log.warn(`The symlink ${printable(link)} would expose SANDY_HOME, so its target is not mounted.`);
      return [];
    }
    if (source === userHome || !isWithin(userHome, source) || isMounted(source)) return [];
    if (link.split('/').length > MAX_DEPTH) {
      tooDeep.push(link);
      return [];
    }
    const spelt = resolve(dirname(path), text);
    const isDirect = !isWithin(workspace.path, spelt) && untrusted.follow('/', spelt).path === source;
    return [{ link, source, target: isDirect ? resolve(workspace.sandboxPath, dirname(link), text) : undefined }];
  });
  if (tooDeep[0]) {
    const others = tooDeep.length > 1 ? `, like ${tooDeep.length - 1} more` : '';
    log.warn(
      `The symlink ${printable(tooDeep[0])} lies over ${MAX_DEPTH} levels deep${others}, so it leads nowhere inside. --mount shows its target.`,
    );
  }
  return found;
}

export function linkLine({ link, source }: EscapingLink): string {
  // Otherwise a name could spell out a second line, or another link's.
  const escaped = (path: string): string => path.replaceAll('\n', '//n').replaceAll(' -> ', ' -//> ');
  return `${escaped(link)} -> ${escaped(source)}`;
}

/** The approved symlinks, keyed by `linkLine`. */
export function approvedLinks(sandboxDir: string): Map<string, Access> {
  const listed = (access: Access): [string, Access][] =>
    (readText(join(sandboxDir, LINK_LISTS[access]))?.split('\n') ?? []).filter(Boolean).map((line) => [line, access]);
  return new Map([...listed('write'), ...listed('read')]);
}

export function saveLinks(sandboxDir: string, approved: ReadonlyMap<string, Access>): void {
  for (const [access, name] of Object.entries(LINK_LISTS)) {
    const lines = [...approved.keys()].filter((line) => approved.get(line) === access).sort(byteOrder);
    if (lines.length > 0 || readText(join(sandboxDir, name)))
      updateSynced(join(sandboxDir, name), lines.map((line) => `${line}\n`).join(''));
  }
}
