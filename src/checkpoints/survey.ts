// The first half of a checkpoint: a look at every entry, which opens no file and settles what is skipped.
import type { Stats } from 'node:fs';
import { BUILD_FOLDERS, DEPENDENCY_FOLDERS } from '../shared/output-folders.ts';
import * as untrusted from '../untrusted/index.ts';
import { below, type Entry, isGitName, OUTSIDE } from './trees.ts';

export interface Found {
  name: string;
  /** Relative to the top. */
  path: string;
  kind: Entry['kind'];
  stats: Pick<Stats, 'mode' | 'size' | 'mtimeMs' | 'ctimeMs' | 'ino'>;
  /** Of a directory that was listed. */
  children?: Found[];
}

/** A path that is skipped only if git ignores it and tracks nothing in it. */
export interface Question<T = Found> {
  found: T;
  /** The nearest directory above it that has a `.git`, else the top. */
  workTree: string;
}

export interface SurveyRules {
  /** Where a path of the tree lies on the disk. */
  locate(path: string): string;
  /** Of the git directory outside: the worktree's own part of it. */
  outside: { own: string } | undefined;
  isHidden(path: string, name: string): boolean;
  /** What this says must stay covered is never skipped for its name, for being ignored or to meet the cap. */
  mustCover(path: string): boolean;
  wasIgnored(path: string): boolean;
  /** `stamp` changes with each ignore file and index. */
  ignored(questions: Question[], stamp: string): Promise<Set<string>>;
  maxBytes: number;
  /** Once it has seen this many, it skips each further directory. Default: `MAX_ENTRIES`. */
  maxEntries?: number;
}

const MAX_FILE_BYTES = 100 << 20;
const MAX_IGNORED_FILE_BYTES = 10 << 20;
/** An ignored directory with more than this is taken for a build's output, unless it holds a repository. */
const BULKY = { entries: 2000, bytes: 100 << 20 };
export const MAX_ENTRIES = 2_000_000;
const MAX_DEPTH = 100;
/** What git keeps only while a command runs. A lock that came back would block the repository. */
const TRANSIENT_IN_GIT = /\.lock$|^tmp_(obj|pack|idx)_|^gc\.pid$/;
const DECIDES_IGNORING = new Set(['.gitignore', 'index', 'exclude']);

interface Totals {
  entries: number;
  bytes: number;
  hasRepository: boolean;
}

export class Survey {
  /** The temporary files of a write that was killed. */
  readonly debris: string[] = [];
  private readonly rules: SurveyRules;
  private readonly stamps: number[] = [];
  private questions: Question[] = [];
  private entries = 0;
  private bytes = 0;

  constructor(rules: SurveyRules) {
    this.rules = rules;
  }

  async run(): Promise<Found> {
    const stats = { mode: 0, size: 0, mtimeMs: 0, ctimeMs: 0, ino: 0 };
    const top: Found = { name: '', path: '', kind: 'folder', stats };
    this.list(top, '', 0);
    if (this.rules.outside) {
      const outside: Found = { name: OUTSIDE, path: OUTSIDE, kind: 'folder', stats };
      top.children?.unshift(outside);
      this.list(outside, undefined, 0);
    }
    const stamp = this.stamps.join();
    while (this.questions.length > 0) {
      const asked = this.questions;
      this.questions = [];
      const ignored = await this.rules.ignored(asked, stamp);
      for (const { found, workTree } of asked) {
        if (ignored.has(found.path)) skip(found, DEPENDENCY_FOLDERS.has(found.name) ? 'dependencies' : 'ignored');
        else if (found.kind === 'folder' && !found.children) this.list(found, workTree, found.path.split('/').length);
      }
    }
    if (this.bytes > this.rules.maxBytes) this.meetCap(top);
    return top;
  }

  /** `outer` is the work tree around the directory, or `undefined` within a git directory. */
  private list(folder: Found, outer: string | undefined, depth: number): Totals {
    const children: Found[] = [];
    const isReadable = untrusted.statEach(this.rules.locate(folder.path), (name, stats) => {
      const path = below(folder.path, name);
      if (name.endsWith('.tmp') && stats.isFile() && untrusted.isScratchName(name)) this.debris.push(path);
      else if (outer !== undefined || this.belongsInGit(folder.path, name, stats))
        children.push({ name, path, kind: kindOf(stats), stats: lean(stats) });
    });
    const hasRepository = children.some(({ name }) => name === '.git');
    const totals = { entries: children.length, bytes: 0, hasRepository };
    this.entries += children.length;
    if (isReadable) folder.children = children;
    else skip(folder, 'unreadable');
    const workTree = outer !== undefined && hasRepository ? folder.path : outer;
    for (const child of folder.children ?? []) {
      if (DECIDES_IGNORING.has(child.name)) this.stamps.push(child.stats.ctimeMs);
      if (workTree !== undefined && this.rules.isHidden(child.path, child.name)) skip(child, 'hidden');
      else if (child.kind === 'file') totals.bytes += this.weighFile(child, workTree);
      else if (child.kind === 'folder') {
        const inner = this.weighFolder(child, isGitName(child.name) ? undefined : workTree, depth + 1);
        totals.entries += inner?.entries ?? 0;
        totals.bytes += inner?.bytes ?? 0;
        totals.hasRepository ||= inner?.hasRepository === true;
      }
    }
    return totals;
  }

  private belongsInGit(folder: string, name: string, stats: Stats): boolean {
    const { outside } = this.rules;
    // The other worktrees of the repository are not this sandbox's.
    if (folder === `${OUTSIDE}/worktrees`) return `worktrees/${name}` === outside?.own;
    return !TRANSIENT_IN_GIT.test(name) && !stats.isSocket();
  }

  private weighFile(file: Found, workTree: string | undefined): number {
    const { size } = file.stats;
    this.bytes += size;
    if (workTree === undefined || size <= MAX_IGNORED_FILE_BYTES) return size;
    if (size > MAX_FILE_BYTES) skip(file, 'large');
    else if (!this.rules.mustCover(file.path)) this.questions.push({ found: file, workTree });
    return size;
  }

  private weighFolder(folder: Found, workTree: string | undefined, depth: number): Totals | undefined {
    const { name, path } = folder;
    const isOptional = !this.rules.mustCover(path);
    if (depth > MAX_DEPTH || (isOptional && this.entries > (this.rules.maxEntries ?? MAX_ENTRIES)))
      return void skip(folder, 'too many');
    if (workTree === undefined || !isOptional) return this.list(folder, workTree, depth);
    if (DEPENDENCY_FOLDERS.has(name) || BUILD_FOLDERS.has(name) || this.rules.wasIgnored(path))
      return void this.questions.push({ found: folder, workTree });
    const totals = this.list(folder, workTree, depth);
    if (!totals.hasRepository && (totals.entries > BULKY.entries || totals.bytes > BULKY.bytes))
      this.questions.push({ found: folder, workTree });
    return totals;
  }

  /** Skips the largest files until the rest fit. */
  private meetCap(top: Found): void {
    const files: Found[] = [];
    const gather = (found: Found): unknown =>
      found.kind === 'file' ? files.push(found) : found.children?.forEach(gather);
    gather(top);
    let excess = files.reduce((sum, { stats }) => sum + stats.size, -this.rules.maxBytes);
    for (const file of files.sort((a, b) => b.stats.size - a.stats.size)) {
      if (excess <= 0) return;
      if (this.rules.mustCover(file.path)) continue;
      skip(file, 'large');
      excess -= file.stats.size;
    }
  }
}

function skip(found: Found, reason: Entry['kind']): void {
  found.kind = reason;
  found.children = undefined;
}

function kindOf(stats: Stats): Entry['kind'] {
  if (stats.isFile()) return 'file';
  if (stats.isDirectory()) return 'folder';
  return stats.isSymbolicLink() ? 'link' : 'special';
}

/** Node's own object has four dates, which would stay in memory for every file. */
function lean({ mode, size, mtimeMs, ctimeMs, ino }: Stats): Found['stats'] {
  return { mode, size, mtimeMs, ctimeMs, ino };
}
