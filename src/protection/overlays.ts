// An overlay is the sandbox's own writable copy of a directory of the workspace. The host's changes flow into it, and
// the agent's stay there until the operator accepts them.

import { join } from 'node:path';
import { SandyError } from '../shared/errors.ts';
import { makeFolder, readText } from '../shared/files.ts';
import { asObject, parseObject, prettyJson } from '../shared/json.ts';
import { isWithin } from '../shared/paths.ts';
import { updateSynced } from '../store/durable.ts';
import { BESIDE_OVERLAY } from '../store/layout.ts';
import type { Overlay } from '../store/schemas/guards.ts';
import type { OverlayBaseRecord } from '../store/schemas/unchecked.ts';
import type { Content, SandboxState } from '../untrusted/index.ts';
import * as untrusted from '../untrusted/index.ts';
import { isDotGit } from '../workspace/git/folders.ts';

/** By relative path: the content that both sides last had in common. */
type Base = OverlayBaseRecord['files'];

export interface OverlayChange {
  /** On the host. */
  path: string;
  /** In the copy. */
  stored: string;
  content: Content | undefined;
}

export const MAX_OVERLAY = { bytes: 32 << 20, entries: 5000 };
const MAX_GROWTH = 8;

/**
 * Copies the host's changes into the overlay. Where both sides changed a file, the agent's version is moved aside, and
 * the result lists those paths.
 */
export function syncOverlay(overlay: Overlay, sandbox: SandboxState, isHeld: (path: string) => boolean): string[] {
  const { path, store } = overlay;
  makeFolder(store);
  const base: Base = readBase(store) ?? Object.create(null);
  const setAside: string[] = [];
  for (const name of namesOf(overlay, base)) {
    const content = untrusted.contentAt(join(path, name));
    const [host, own] = [untrusted.fingerprint(content), untrusted.fingerprint(untrusted.contentAt(join(store, name)))];
    // Keep the copy if the host's file is unchanged, or if git has updated the copy and the host's file waits for
    // `--accept`.
    if (host !== own && (host === base[name] || isHeld(join(path, name)))) continue;
    if (host !== own && own !== base[name] && own !== undefined) {
      const aside = { root: BESIDE_OVERLAY.conflicts(store), path: `${name}.${Date.now()}` };
      makeFolder(aside.root);
      untrusted.moveAside(store, name, aside, sandbox);
      setAside.push(join(aside.root, aside.path));
    }
    if (host !== own) untrusted.putContent(store, name, content, sandbox);
    base[name] = host;
  }
  updateSynced(BESIDE_OVERLAY.base(store), prettyJson({ format: 1, files: base } satisfies OverlayBaseRecord));
  return setAside;
}

/** What the agent has changed. */
export function overlayChanges(overlay: Overlay): OverlayChange[] {
  const { path, store } = overlay;
  if (untrusted.statAt(store)?.kind !== 'folder') return [];
  const base: Base = readBase(store) ?? Object.create(null);
  return namesOf(overlay, base).flatMap((name) => {
    const content = untrusted.contentAt(join(store, name));
    const isChanged = ![base[name], untrusted.fingerprint(untrusted.contentAt(join(path, name)))].includes(
      untrusted.fingerprint(content),
    );
    return isChanged ? [{ path: join(path, name), stored: join(store, name), content }] : [];
  });
}

/** Keeps a read-only copy of a directory up to date. */
export function mirrorFolder(copy: Overlay, isLeftOut: (name: string) => boolean): void {
  for (const name of namesOf(copy, {}).filter((it) => !isLeftOut(it))) {
    const content = untrusted.contentAt(join(copy.path, name));
    // Only the host writes this copy.
    if (untrusted.fingerprint(content) !== untrusted.fingerprint(untrusted.contentAt(join(copy.store, name))))
      untrusted.putContent(copy.store, name, content, 'stopped');
  }
}

/** Changes whenever a file below the directory does, and reads none. */
export function stampOf(folder: string): string {
  return filesBelow(folder)
    .map((name) => `${name}\0${untrusted.statAt(join(folder, name))?.ctimeMs}`)
    .join('\0');
}

export function wasSynced(store: string): boolean {
  return readBase(store) !== undefined;
}

function namesOf({ path, store, hidden }: Overlay, base: Base): string[] {
  const names = new Set([...Object.keys(base), ...filesBelow(store), ...filesBelow(path)]);
  return [...names].filter((name) => !hidden.some((it) => isWithin(it, join(path, name))));
}

function filesBelow(top: string): string[] {
  const names: string[] = [];
  if (untrusted.statAt(top)?.kind !== 'folder') return names;
  // The agent decides how much a copy grows.
  const { bytes = 0, entries: count = 0 } =
    untrusted.treeSize('/', top.slice(1), MAX_GROWTH * MAX_OVERLAY.entries + 1) ?? {};
  if (bytes > MAX_GROWTH * MAX_OVERLAY.bytes || count > MAX_GROWTH * MAX_OVERLAY.entries)
    throw new SandyError(
      'limit_exceeded',
      `${top} holds too much to compare: over 256 MiB or 40,000 entries.`,
      'Remove its large files, or run sandy --reset-sandbox.',
    );
  for (const { folder, entries = [] } of untrusted.walk(top, (name) => !isDotGit(name))) {
    for (const entry of entries.filter(
      (it) => !it.isDirectory() && !isDotGit(it.name) && !untrusted.isScratchName(it.name),
    ))
      names.push(join(folder, entry.name).slice(top.length + 1));
  }
  return names;
}

function readBase(store: string): Base | undefined {
  const { format, files } = parseObject(readText(BESIDE_OVERLAY.base(store))) ?? {};
  // With no prototype, since a file can have any name.
  return format === 1 ? Object.assign(Object.create(null), asObject(files)) : undefined;
}
