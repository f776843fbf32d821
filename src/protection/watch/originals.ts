// On a disk that ignores case, the agent can write `.ENVRC` past a read-only mount on `.envrc`. Such files are guarded
// by comparing them with a copy, and restoring it.

import { join } from 'node:path';
import { isWithin } from '../../shared/paths.ts';
import { IN_RUN } from '../../store/layout.ts';
import type { Content } from '../../untrusted/index.ts';
import * as untrusted from '../../untrusted/index.ts';
import { ASIDE_SUFFIX, type Quarantine } from './quarantine.ts';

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

  /** Whether the file or directory is small enough to copy. */
  static fits(path: string): boolean {
    const found = untrusted.statAt(path);
    const size = found?.kind === 'folder' ? untrusted.treeSize('/', path.slice(1), MAX.entries) : undefined;
    return size?.complete !== false && (size?.bytes ?? found?.size ?? 0) <= MAX.bytes;
  }

  copy(): void {
    for (const top of this.exposed) for (const path of filesOf(top)) this.keep(path, untrusted.contentAt(path));
    untrusted.makeFolder(this.runDir, IN_RUN.originals, 'stopped');
  }

  /** Stores the content that `enforce` will restore at this path. */
  keep(path: string, content: Content | undefined): void {
    const index = this.exposed.findIndex((top) => top && isWithin(top, path));
    const top = this.exposed[index];
    if (top)
      untrusted.putContent(this.runDir, `${IN_RUN.originals}/${index}${path.slice(top.length)}`, content, 'stopped');
  }

  /** Puts back each file that differs, unless it is `spared`. */
  enforce(quarantine: Quarantine, isSpared: (path: string) => boolean): void {
    // With the copies lost, every file would pass for a new one.
    if (!untrusted.statAt(join(this.runDir, IN_RUN.originals))) return;
    for (const [index, top] of this.exposed.entries()) {
      if (!top) continue;
      const copy = join(this.runDir, IN_RUN.originals, String(index));
      const kept = filesOf(copy).map((path) => top + path.slice(copy.length));
      for (const path of new Set([...filesOf(top), ...kept])) {
        const original = untrusted.contentAt(copy + path.slice(top.length));
        const isSame =
          untrusted.statAt(path)?.size === original?.bytes.length &&
          untrusted.fingerprint(untrusted.contentAt(path)) === untrusted.fingerprint(original);
        if (isSame || isSpared(path)) continue;
        // Nothing runs from a missing file, and the host may be deleting the whole workspace.
        if (!untrusted.statAt(path) && quarantine.sandbox === 'running') continue;
        const what = original ? 'was changed, and has its old content again' : 'is new';
        quarantine.restoreContent(path, `${what}: on this disk the agent can write it by another spelling`, original);
      }
    }
  }
}

function filesOf(top: string): string[] {
  const kind = untrusted.statAt(top)?.kind;
  if (kind !== 'folder') return kind ? [top] : [];
  const files: string[] = [];
  for (const { folder, entries = [] } of untrusted.walk(top))
    for (const entry of entries) if (!entry.isDirectory()) files.push(join(folder, entry.name));
  return files.filter((path) => !ASIDE_SUFFIX.test(path) && !BOOKKEEPING.test(path));
}
