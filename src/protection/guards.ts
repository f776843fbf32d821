import { dirname, join, relative } from 'node:path';
import { isWithin } from '../shared/paths.ts';
import type { GuardRole, Guards } from '../store/schemas/guards.ts';
import type { Destination } from '../untrusted/index.ts';
import * as untrusted from '../untrusted/index.ts';
import { hideMatcher } from './hide.ts';

/** Collects guards, following each path as the host's programs would. */
export class GuardList {
  readonly guards: Guards;
  readonly warnings: string[] = [];
  private readonly workspace: string;
  private readonly writable: string[];
  private readonly matchesWritable: (path: string) => boolean;
  private readonly seen = new Set<string>();

  /** The first root is the workspace. `writable` are the globs of `SANDY_WRITABLE`. */
  constructor(roots: string[], writable: string[] = []) {
    this.writable = writable;
    this.matchesWritable = hideMatcher(writable);
    this.workspace = roots[0] ?? '/';
    const lists = { readOnly: [], masked: [], copied: [], pinned: [], absent: [], links: [] };
    this.guards = { roots, ...lists, gitFolders: [], bareFolders: [], workTrees: [], relativeHooks: [] };
  }

  reaches(path: string): boolean {
    return this.guards.roots.some((root) => isWithin(root, path));
  }

  /** Makes a path read-only, with whatever it links to. With `role`, it is also watched for if it is missing. */
  protect(from: string, name: string, role?: GuardRole): void {
    if (this.isFreed(join(name.startsWith('/') ? '/' : from, name))) return;
    const { path, kind, links = [] } = this.writable.length > 0 ? untrusted.follow(from, name) : {};
    if (!path || kind !== 'folder' || links.length > 0 || !this.isPartlyFreed(path)) {
      this.protectAlways(from, name, role);
      return;
    }
    const names = (untrusted.entriesAt(path) ?? []).map((entry) => entry.name);
    this.pin(path);
    if (this.isNew(`open ${path}`)) this.guards.opened = [...(this.guards.opened ?? []), { path, names }];
    for (const entry of names) this.protect(path, entry, role);
  }

  /** Whether `SANDY_WRITABLE` names this path or a folder above it. */
  isFreed(path: string): boolean {
    return this.writable.length > 0 && this.relativePaths(path).some((it) => this.matchesAbove(it));
  }

  /** Like `protect`, for what decides sandy's own behaviour. No setting frees it. */
  protectAlways(from: string, name: string, role?: GuardRole): void {
    const { path, kind } = this.pinPath(from, name);
    if (!this.reaches(path) || !this.isNew(`protect ${role} ${path}`)) return;
    if (!kind) {
      if (role) this.guards.absent.push({ path, role });
    } else if (isWithin(path, this.workspace)) {
      this.warn(`${name} leads to the whole workspace, so it cannot be made read-only.`);
    } else if (kind !== 'other') {
      this.guards.readOnly.push({ path, role: role ?? 'report' });
      if (kind === 'folder') this.protectLinksIn(path, role);
    }
  }

  mask(from: string, name: string): void {
    const { path, kind } = untrusted.follow(from, name);
    if (!kind || !this.reaches(path) || isWithin(path, this.workspace) || !this.isNew(`mask ${path}`)) return;
    if (kind !== 'other') this.guards.masked.push({ path, kind });
  }

  /**
   * Resolves a path, and keeps the agent from redirecting it: each symlink on the way is watched, and each directory
   * that the way depends on cannot be renamed.
   */
  pinPath(from: string, name: string): Destination {
    const end = untrusted.follow(from, name);
    for (const link of end.links.filter(({ path }) => this.reaches(path))) {
      if (this.isNew(`link ${link.path}`)) this.guards.links.push(link);
      this.pin(dirname(link.path));
    }
    for (const turn of end.turns) if (untrusted.follow('/', turn).kind === 'folder') this.pin(turn);
    return end;
  }

  pin(folder: string): void {
    if (this.reaches(folder) && this.isNew(`pin ${folder}`)) this.guards.pinned.push(folder);
  }

  warn(message: string): void {
    if (this.isNew(`warn ${message}`)) this.warnings.push(message);
  }

  private isPartlyFreed(top: string): boolean {
    if (this.writable.length === 0 || !this.reaches(top)) return false;
    if (this.relativePaths(top).some((it) => this.writable.some((glob) => glob.startsWith(`${it}/`)))) return true;
    return [...untrusted.walk(top)].some(({ folder, entries = [] }) =>
      entries.some(({ name }) => this.isFreed(join(folder, name))),
    );
  }

  private matchesAbove(path: string): boolean {
    return path !== '.' && (this.matchesWritable(path) || this.matchesAbove(dirname(path)));
  }

  private relativePaths(path: string): string[] {
    return this.guards.roots
      .filter((root) => root !== path && isWithin(root, path))
      .map((root) => relative(root, path));
  }

  private protectLinksIn(top: string, role: GuardRole | undefined): void {
    for (const { folder, entries = [] } of untrusted.walk(top)) {
      for (const entry of entries) if (entry.isSymbolicLink()) this.protect(folder, entry.name, role);
    }
  }

  private isNew(key: string): boolean {
    return this.seen.size < this.seen.add(key).size;
  }
}
