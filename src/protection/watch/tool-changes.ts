// Tells which of the files that the host's tools run or obey have changed since the launch.
import { existsSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { sha256 } from '../../shared/hash.ts';
import { parseObject } from '../../shared/json.ts';
import { isWithin } from '../../shared/paths.ts';
import { byteOrder, printable } from '../../shared/text.ts';
import * as untrusted from '../../untrusted/index.ts';
import { HOST_TOOLS } from '../host-tools.ts';
import { MAX_TOOL_FILES } from '../tool-files.ts';
import type { ToolFile } from './tool-survey.ts';

/** By path: a stamp, and a hash where one was cheap, so that a file that git has put back counts as unchanged. */
export type ToolStamps = Record<string, string>;

export interface ToolChange extends ToolFile {
  path: string;
  isNew: boolean;
}

const MAX_HASHED = { files: 200, bytes: 128 << 10 };
const MAX_LINES = 40;
const MAX_NAMES = 12;
const MANIFEST_KEYS = HOST_TOOLS.flatMap(({ manifestKeys = [] }) => manifestKeys);

export function stampTools(files: Map<string, ToolFile>): ToolStamps {
  const stamps = [...files].map(([path, file], index) => {
    const hash = index < MAX_HASHED.files || file.kind === 'manifest' ? hashOf(path, file) : undefined;
    return [path, `${untrusted.stampAt(path)} ${hash ?? ''}`];
  });
  return Object.fromEntries(stamps);
}

/**
 * The files that differ from the baseline. For a file in a new worktree, `twinOf` gives the same file in the workspace,
 * and an exact copy of that is not reported.
 */
export function changedTools(
  files: Map<string, ToolFile>,
  { tools, startedMs }: { tools: ToolStamps; startedMs: number },
  twinOf: (path: string) => string | undefined,
): ToolChange[] {
  return [...files].flatMap(([path, file]): ToolChange[] => {
    const [stamp, hash] = tools[path]?.split(' ') ?? [];
    if (stamp && (file.kind === 'if-new' || stamp === untrusted.stampAt(path))) return [];
    const twin = stamp ? undefined : twinOf(path);
    const usual = file.kind === 'manifest' ? keysHash('{}') : undefined;
    const before = hash ?? (twin && hashOf(twin, file)) ?? usual;
    if (before && before === hashOf(path, file)) return [];
    if (!stamp && file.kind === 'named' && !wasTouched(path, startedMs)) return [];
    return [{ ...file, path, isNew: !stamp && (file.kind !== 'named' || wasBorn(path, startedMs)) }];
  });
}

export function toolWarning({ path, tool, isNew }: ToolChange): string {
  return printable(`${path} ${isNew ? 'has appeared' : 'has changed'}, and on the host ${tool} would run or obey it.`);
}

export function toolReport(changes: ToolChange[], surveyed: number, workspace: string): string[] {
  const groups = new Map<string, ToolChange[]>();
  const inOrder = changes.toSorted((a, b) => Number(isUrgent(b)) - Number(isUrgent(a)) || byteOrder(a.path, b.path));
  for (const change of inOrder) {
    const key = `${change.isNew} ${change.tool} ${dirname(change.path)}`;
    groups
      .set(key, groups.get(key) ?? [])
      .get(key)
      ?.push(change);
  }
  const lines = [...groups.values()].flatMap((group) => {
    const [{ path, isNew, tool, kind }] = group as [ToolChange];
    const shown = (it: string): string => (isWithin(workspace, it) ? relative(workspace, it) : it);
    const names = group.map((it) => basename(it.path));
    const more = names.length > MAX_NAMES ? `, and ${names.length - MAX_NAMES} more` : '';
    const what = `${shown(path)}${['', ...names.slice(1, MAX_NAMES)].join(', ')}${more}`;
    return printable(`${isNew ? 'A' : 'M'} ${what} (${kind === 'manifest' ? manifestKeysIn(path) : tool})`);
  });
  const rest = lines.length > MAX_LINES ? [`and more in ${lines.length - MAX_LINES} other places`] : [];
  const list = [...lines.slice(0, MAX_LINES), ...rest].map((line) => `\n  ${line}`).join('');
  return [
    ...(list
      ? [`Programs on the host run or obey these files unasked, and they changed during this run. Review them:${list}`]
      : []),
    ...(surveyed >= MAX_TOOL_FILES
      ? [`Over ${MAX_TOOL_FILES} files here are for the host's tools, so some went unchecked.`]
      : []),
  ];
}

/** Whether to warn at once. That includes a program in a `bin` directory that would shadow one of the system's. */
export function isUrgent({ path, kind }: ToolChange): boolean {
  const isProgram = kind === 'named' && /^\.?bin$/.test(basename(dirname(path)));
  return kind === 'urgent' || (isProgram && ['/bin', '/usr/bin'].some((bin) => existsSync(join(bin, basename(path)))));
}

function hashOf(path: string, { kind }: ToolFile): string | undefined {
  const end = untrusted.follow('/', path).path;
  if (kind === 'manifest') return keysHash(untrusted.textAt(end));
  const isSmall = (untrusted.statAt(end)?.size ?? Number.POSITIVE_INFINITY) <= MAX_HASHED.bytes;
  return isSmall ? untrusted.fingerprint(untrusted.contentAt(end))?.replace(' ', ':') : undefined;
}

function keysHash(text: string | undefined): string {
  const manifest = parseObject(text?.trim());
  return sha256(manifest ? JSON.stringify(MANIFEST_KEYS.map((key) => manifest[key])) : (text ?? 'unreadable'));
}

function manifestKeysIn(path: string): string {
  const manifest = parseObject(untrusted.textAt(untrusted.follow('/', path).path)?.trim()) ?? {};
  return MANIFEST_KEYS.filter((key) => key in manifest).join(', ') || 'its settings for hooks and package managers';
}

function wasTouched(path: string, sinceMs: number): boolean {
  const end = untrusted.follow('/', path);
  return [end, ...end.links].some((it) => (untrusted.statAt(it.path)?.ctimeMs ?? sinceMs) >= sinceMs);
}

function wasBorn(path: string, sinceMs: number): boolean {
  return (untrusted.statAt(untrusted.follow('/', path).path)?.birthtimeMs || sinceMs) >= sinceMs;
}
