// The changes to protected files that wait for `sandy --accept`. A file is held when git inside has moved to a new
// version of it and the host's file keeps the old content.

import { join } from 'node:path';
import { SandyError } from '../shared/errors.ts';
import { askGit, indexEntries } from '../shared/git/repository.ts';
import { prettyJson } from '../shared/json.ts';
import { isWithin } from '../shared/paths.ts';
import { byteOrder, printable, shellWord } from '../shared/text.ts';
import { updateSynced } from '../store/durable.ts';
import { IN_SANDBOX } from '../store/layout.ts';
import type { Overlay } from '../store/schemas/guards.ts';
import { PlacesSchema } from '../store/schemas/pending.ts';
import { readIfIntact } from '../store/stored-json.ts';
import type { Content, SandboxState } from '../untrusted/index.ts';
import * as untrusted from '../untrusted/index.ts';
import { type HostRepository, hostRepository, withoutPrograms } from '../workspace/git/repository.ts';
import { contentOf, hasHolds, hasVersion, holdsIn, releaseHolds } from './git/holds.ts';
import { overlayChanges, wasSynced } from './overlays.ts';

/** The work trees and overlays in which a sandbox's last run may have left such changes. */
export interface Places {
  workTrees: string[];
  overlays: Overlay[];
}

export interface PendingChange {
  /** On the host, absolute. */
  path: string;
  /** `undefined` for no file. */
  current: Content | undefined;
  wanted: Content | undefined;
  /** The file in an overlay that it comes from. Otherwise it comes from git's index. */
  stored?: string;
  isHeld: boolean;
  /** Set when the host's copy has edits of the user's: the version that they were made to. */
  editedFrom?: { content: Content | undefined };
  /** Set when the host's copy is as it was when the hold began: its name in the repository, and its blob. */
  heldFrom?: { repository: HostRepository; name: string; blob: string };
  /** The git filter that makes its content, which sandy will not run. */
  filter?: string;
  /** Set when it restores what a guard took from `path`, with the files that store it. */
  setAside?: { path: string; files: string[] };
}

export function savePlaces(sandboxDir: string, { workTrees, overlays }: Places): void {
  const text = prettyJson({ format: 1, workTrees: workTrees.filter(hasHolds), overlays });
  updateSynced(placesFile(sandboxDir), text);
}

export function savedPlaces(sandboxDir: string, workspace: string): Places {
  const { workTrees = [], overlays = [] } = readIfIntact(placesFile(sandboxDir), PlacesSchema) ?? {};
  return { workTrees: [...new Set([workspace, ...workTrees])], overlays };
}

/** With the sandbox stopped: ends the holds that are no longer needed, and those on the `accepted` paths. */
export async function settlePlaces(env: NodeJS.ProcessEnv, places: Places, accepted: string[] = []): Promise<void> {
  const isSettled = (path: string): boolean => {
    const stored = storedCopy(places, path);
    return (
      accepted.includes(path) ||
      (!!stored &&
        untrusted.fingerprint(untrusted.contentAt(stored)) === untrusted.fingerprint(untrusted.contentAt(path)))
    );
  };
  const isInOverlay = (path: string): boolean => {
    const stored = storedCopy(places, path);
    return stored !== undefined && untrusted.statAt(stored) !== undefined;
  };
  for (const repository of repositoriesIn(env, places, 'stopped'))
    await releaseHolds(repository, { isSettled, isInOverlay });
}

/** Changes nothing. Sorted by path. With `onTooLarge`, an overlay that is too large to compare is passed over. */
export function pendingChanges(
  env: NodeJS.ProcessEnv,
  places: Places,
  sandbox: SandboxState,
  onTooLarge?: (error: SandyError) => void,
): PendingChange[] {
  const held = repositoriesIn(env, places, sandbox).flatMap((repository) => heldChanges(repository, places));
  const inOverlays = places.overlays
    .flatMap((overlay) => {
      try {
        return overlayChanges(overlay);
      } catch (error) {
        if (!onTooLarge || !(error instanceof SandyError) || error.code !== 'limit_exceeded') throw error;
        onTooLarge(error);
        return [];
      }
    })
    .filter(({ path }) => !held.some((change) => change.path === path))
    .map(({ path, stored, content }) => ({
      path,
      stored,
      current: untrusted.contentAt(path),
      wanted: content,
      isHeld: false,
    }));
  return [...held, ...inOverlays].sort((a, b) => byteOrder(a.path, b.path));
}

/**
 * Warns of held changes that a `git reset` on the host has discarded. They were never in the work tree, so they do not
 * turn up unstaged as the user expects. Call it before a run: during one, hidden files are held too.
 */
export function lapsedHoldWarnings(env: NodeJS.ProcessEnv, places: Places): string[] {
  return repositoriesIn(env, places, 'running').flatMap((repository) => {
    const { held } = holdsIn(repository.gitDir);
    const entries = indexEntries(repository, [...held.keys()]);
    const lapsed = [...held].filter(([name, was]) => (entries.get(name)?.version ?? '') === was);
    if (lapsed.length === 0) return [];
    const names = lapsed.map(([name]) => shellWord(name)).join(' ');
    return printable(
      `git on the host has gone back past changes to protected files that you had not accepted. If that was a reset and you want them, run in ${shellWord(repository.workTree)}: git restore --source=ORIG_HEAD -SW -- ${names}`,
    );
  });
}

/** git's letter for the change. */
export function statusLetter({ current, wanted }: PendingChange): string {
  if (!wanted) return 'D';
  return current ? 'M' : 'A';
}

function heldChanges(repository: HostRepository, places: Places): PendingChange[] {
  const { held } = holdsIn(repository.gitDir);
  const entries = indexEntries(repository, [...held.keys()]);
  return [...held].flatMap(([name, was]): PendingChange[] => {
    const path = join(repository.workTree, name);
    const version = entries.get(name)?.version ?? '';
    if (version === was || entries.get(name)?.isUnmerged) return [];
    const stored = storedCopy(places, path);
    const [current, wanted] = [
      untrusted.contentAt(path),
      stored ? untrusted.contentAt(stored) : contentOf(repository, name, version),
    ];
    if (untrusted.fingerprint(current) === untrusted.fingerprint(wanted)) return [];
    const [, , attribute] = askGit(repository, 'check-attr', '-z', 'filter', '--', name)?.split('\0') ?? [];
    const filter =
      !stored && wanted && attribute && !['unspecified', 'unset'].includes(attribute) ? attribute : undefined;
    const isEdited = current && !filter && !hasVersion(repository, name, was);
    const editedFrom = isEdited ? { content: contentOf(repository, name, was) } : undefined;
    const [, blob] = was.split(' ');
    const heldFrom = current && blob && !isEdited ? { repository, name, blob } : undefined;
    return [{ path, current, wanted, stored, isHeld: true, editedFrom, heldFrom, filter }];
  });
}

function storedCopy({ overlays }: Places, path: string): string | undefined {
  const overlay = overlays.find((it) => isWithin(it.path, path) && !it.hidden.some((one) => isWithin(one, path)));
  return overlay && wasSynced(overlay.store) ? overlay.store + path.slice(overlay.path.length) : undefined;
}

function repositoriesIn(env: NodeJS.ProcessEnv, { workTrees }: Places, sandbox: SandboxState): HostRepository[] {
  return workTrees
    .filter(hasHolds)
    .flatMap((workTree) => hostRepository(env, workTree) ?? [])
    .map((repository) => (sandbox === 'stopped' ? withoutPrograms(repository) : repository));
}

function placesFile(sandboxDir: string): string {
  return join(sandboxDir, IN_SANDBOX.pendingPlaces);
}
