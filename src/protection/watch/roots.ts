// Tracks the directories that the sandbox can write when the host moves or deletes one, since their mounts move with
// them.
import { spawnSync } from 'node:child_process';
import { closeSync, fstatSync, openSync, readlinkSync } from 'node:fs';
import { unless } from '../../shared/errors.ts';
import { isWithin } from '../../shared/paths.ts';
import { PLATFORM } from '../../shared/platform.ts';
import type { Baseline } from '../../store/schemas/baseline.ts';
import type { Guards } from '../../store/schemas/guards.ts';
import * as untrusted from '../../untrusted/index.ts';

/** `to` is absent for one that was deleted, or cannot be found. */
export interface Move {
  from: string;
  to: string | undefined;
}

/** A run's guards and baseline, at the paths that they have now. `workspace` is absent once it has been deleted. */
export interface GuardState {
  guards: Guards;
  baseline: Baseline;
  workspace: string | undefined;
}

export function guardStateOf(guards: Guards, baseline: Baseline, workspace: string): GuardState {
  return baseline.relocated
    ? { baseline, workspace: undefined, ...baseline.relocated }
    : { guards, baseline, workspace };
}

/**
 * Rewrites each path after these moves. The guards in a deleted directory are dropped, since a new one at its path is
 * not mounted.
 */
export function relocate({ guards, baseline, workspace }: GuardState, moves: Move[]): GuardState {
  const at = mover(moves);
  const keys = <T>(record: Record<string, T> = {}): Record<string, T> =>
    Object.fromEntries(Object.entries(record).flatMap(([key, value]) => at(key).map((path) => [path, value])));
  const relocated = {
    workspace: workspace && at(workspace)[0],
    guards: relocateGuards(guards, moves),
  };
  const { mounted, roots, tools, accepted, exposed } = baseline;
  return {
    ...relocated,
    baseline: {
      ...baseline,
      mounted: keys(mounted),
      roots: keys(roots),
      tools: tools && keys(tools),
      accepted: keys(accepted),
      // The copies are numbered by their place in this list.
      exposed: exposed?.map((path) => at(path)[0] ?? ''),
      relocated,
    },
  };
}

export function relocateGuards(guards: Guards, moves: Move[]): Guards {
  const at = mover(moves);
  const paths = (list: string[] = []): string[] => list.flatMap(at);
  const items = <T extends { path: string }>(list: T[] = []): T[] =>
    list.flatMap((item) => at(item.path).map((path) => ({ ...item, path })));
  return {
    ...guards,
    roots: paths(guards.roots),
    readOnly: items(guards.readOnly),
    masked: items(guards.masked),
    copied: paths(guards.copied),
    pinned: paths(guards.pinned),
    absent: items(guards.absent),
    links: items(guards.links),
    gitFolders: paths(guards.gitFolders),
    bareFolders: paths(guards.bareFolders),
    workTrees: paths(guards.workTrees),
    overlays: items(guards.overlays).map((overlay) => ({ ...overlay, hidden: paths(overlay.hidden) })),
    opened: items(guards.opened),
  };
}

/** Gives a path's new place, or none. */
function mover(moves: Move[]): (path: string) => string[] {
  const deepestFirst = moves.toSorted((a, b) => b.from.length - a.from.length);
  return (path) => {
    const move = deepestFirst.find(({ from }) => isWithin(from, path));
    if (!move) return [path];
    return move.to ? [move.to + path.slice(move.from.length)] : [];
  };
}

/** Keeps each root open, since a descriptor knows its directory's path after a rename. */
export class HeldRoots {
  private readonly descriptors = new Map<string, number>();

  constructor({ roots = {} }: Baseline) {
    for (const root of Object.keys(roots))
      unless(['ENOENT', 'ENOTDIR', 'EACCES'], () => this.descriptors.set(root, openSync(root, 'r')));
  }

  /** The directories that were moved or deleted since the last call. */
  moves(): Move[] {
    return [...this.descriptors].flatMap(([from, descriptor]): Move[] => {
      const held = unless(['ENOENT', 'ESTALE'], () => fstatSync(descriptor));
      const isAt = (path: string): boolean => {
        const found = untrusted.statAt(path);
        return found !== undefined && found.dev === held?.dev && found.ino === held.ino;
      };
      if (isAt(from)) return [];
      const path = pathOf(descriptor);
      const to = path && isAt(path) ? path : undefined;
      this.descriptors.delete(from);
      if (to) this.descriptors.set(to, descriptor);
      else closeSync(descriptor);
      return [{ from, to }];
    });
  }

  close(): void {
    for (const descriptor of this.descriptors.values()) closeSync(descriptor);
    this.descriptors.clear();
  }
}

function pathOf(descriptor: number): string | undefined {
  if (PLATFORM.hasProcfs) return unless(['ENOENT'], () => readlinkSync(`/proc/self/fd/${descriptor}`));
  // Node offers no F_GETPATH.
  const query = ['-a', '-p', String(process.pid), '-d', String(descriptor), '-Fn'];
  return /^n(\/.*)$/m.exec(
    spawnSync('/usr/sbin/lsof', query, { encoding: 'utf8', timeout: 5000, env: {}, cwd: '/' }).stdout ?? '',
  )?.[1];
}
