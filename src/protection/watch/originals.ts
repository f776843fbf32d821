// Where the sandbox gets past a mount by another spelling of its name, the files are guarded by their content.

import { join } from 'node:path';
import { isWithin } from '../../shared/paths.ts';
import { IN_RUN } from '../../store/layout.ts';
import { statAt } from '../../untrusted/absolute.ts';
import { type Content, contentAt, fingerprint, putContent } from '../../untrusted/content.ts';
import { makeFolder, treeSize, walk } from '../../untrusted/index.ts';
import { ASIDE_SUFFIX, type Disarmer } from './disarm.ts';

const MAX = { bytes: 32 << 20, entries: 5000 };
/** git and sandy write these on the host as they work, and none can name a program. */
const BOOKKEEPING = /\/info\/(exclude|refs|sparse-checkout)$/;

/** Copies of the `exposed` paths of a baseline, in the run's directory. */
export class Originals {
  private readonly runDir: string;
  private readonly exposed: string[];

  constructor(runDir: string, exposed: string[]) {
    this.runDir = runDir;
    this.exposed = exposed;
  }

  /** False if it is too large. */
  static fits(path: string): boolean {
    const found = statAt(path);
    const size = found?.kind === 'folder' ? treeSize('/', path.slice(1), MAX.entries) : undefined;
    return size?.complete !== false && (size?.bytes ?? found?.size ?? 0) <= MAX.bytes;
  }

  copy(): void {
    for (const top of this.exposed) for (const path of filesOf(top)) this.keep(path, contentAt(path));
    makeFolder(this.runDir, IN_RUN.originals, 'stopped');
  }

  /** Makes this the content that a path is held to. */
  keep(path: string, content: Content | undefined): void {
    const index = this.exposed.findIndex((top) => top && isWithin(top, path));
    const top = this.exposed[index];
    if (top) putContent(this.runDir, `${IN_RUN.originals}/${index}${path.slice(top.length)}`, content, 'stopped');
  }

  /** Puts back each file that differs, unless it is `spared`. */
  enforce(disarmer: Disarmer, isSpared: (path: string) => boolean): void {
    // With the copies lost, every file would pass for a new one.
    if (!statAt(join(this.runDir, IN_RUN.originals))) return;
    for (const [index, top] of this.exposed.entries()) {
      if (!top) continue;
      const copy = join(this.runDir, IN_RUN.originals, String(index));
      const kept = filesOf(copy).map((path) => top + path.slice(copy.length));
      for (const path of new Set([...filesOf(top), ...kept])) {
        const original = contentAt(copy + path.slice(top.length));
        const isSame =
          statAt(path)?.size === original?.bytes.length && fingerprint(contentAt(path)) === fingerprint(original);
        if (isSame || isSpared(path)) continue;
        // Nothing runs from a missing file, and the host may be deleting the whole workspace.
        if (!statAt(path) && disarmer.sandbox === 'running') continue;
        const what = original ? 'was changed, and has its old content again' : 'is new';
        disarmer.restoreContent(path, `${what}: on this disk the agent can write it by another spelling`, original);
      }
    }
  }
}

function filesOf(top: string): string[] {
  const kind = statAt(top)?.kind;
  if (kind !== 'folder') return kind ? [top] : [];
  const files: string[] = [];
  for (const { folder, entries = [] } of walk(top))
    for (const entry of entries) if (!entry.isDirectory()) files.push(join(folder, entry.name));
  return files.filter((path) => !ASIDE_SUFFIX.test(path) && !BOOKKEEPING.test(path));
}
