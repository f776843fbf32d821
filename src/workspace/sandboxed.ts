import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Context } from '../host/context.ts';
import { isWithin } from '../shared/paths.ts';
import { identifySandbox } from '../store/identity.ts';
import { sandboxDir, sandboxesDir } from '../store/layout.ts';

/** Tells whether a link-free path lies in the workspace or the state of any sandbox. The home folder never counts. */
export function sandboxedPaths({ home, userHome }: Context): (path: string) => boolean {
  const known = new Map<string, boolean>();
  // A sandbox's id follows from its workspace's path, so each directory takes one look-up, however many sandboxes
  // exist.
  const isSandboxed = (path: string): boolean => {
    if (isWithin(path, userHome)) return false;
    const found =
      known.get(path) ??
      (path === sandboxesDir(home) ||
        isSandboxed(dirname(path)) ||
        existsSync(sandboxDir(home, identifySandbox(path).id)));
    known.set(path, found);
    return found;
  };
  return isSandboxed;
}
