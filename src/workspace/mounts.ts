// The folders that the operator adds with `--mount` or `SANDY_MOUNTS`.
import { dirname, resolve } from 'node:path';
import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { expandTilde, isWithin } from '../shared/paths.ts';
import { printable } from '../shared/text.ts';
import * as untrusted from '../untrusted/index.ts';
import type { Share } from './git/outside.ts';
import { isReserved, type Placement, pathInside } from './placement.ts';
import { sandboxedPaths } from './sandboxed.ts';

export interface MountRequest {
  /** Absolute, and spelt as it was given. */
  path: string;
  readOnly: boolean;
}

/** `PATH`, `PATH:ro` or `PATH:rw`. A relative path starts from `base`. */
export function parseMount(text: string, base: string, userHome: string): MountRequest {
  const [, path = '', mode] = /^(.*?)(?::(ro|rw))?$/s.exec(text) ?? [];
  return { path: resolve(base, expandTilde(path, userHome)), readOnly: mode !== 'rw' };
}

/**
 * The shares for these requests. Throws at one that is unsafe. A path through a symlink is mounted under both its
 * names.
 */
export function sharesFor(context: Context, placement: Placement, requests: MountRequest[]): Share[] {
  const { home, userHome } = context;
  const isSandboxed = sandboxedPaths(context);
  const writable = [
    placement.workspace.path,
    ...requests.filter((it) => !it.readOnly).map((it) => untrusted.follow('/', it.path).path),
  ];
  const shares = requests.flatMap(({ path, readOnly }): Share[] => {
    const refuse = (why: string, fix: string): SandyError =>
      new SandyError('unsafe_path', printable(`${path} cannot be mounted: ${why}.`), fix);
    const { path: source, kind, links } = untrusted.follow('/', path);
    if (kind !== 'folder' && kind !== 'file') {
      const fix = path.includes(':')
        ? 'Write PATH, PATH:ro or PATH:rw. A folder keeps its own path inside.'
        : 'Check the path. It cannot hold a comma.';
      throw refuse(kind ? 'it is neither a folder nor a file' : 'it does not exist', fix);
    }
    const planted = links.find(
      (link) => isSandboxed(dirname(link.path)) || writable.some((it) => isWithin(it, link.path)),
    );
    if (planted)
      throw refuse(`it leads through ${planted.path}, a symlink that an agent could change`, 'Name the folder itself.');
    if (isWithin(source, userHome)) throw refuse('it holds your whole home', 'Name a folder further down.');
    if (isWithin(source, home) || isWithin(home, source))
      throw refuse('no sandbox may see SANDY_HOME', 'Name another folder.');
    if (isReserved(source)) throw refuse('the sandbox needs that place for itself', 'Name a folder further down.');
    if (source === placement.workspace.path) throw refuse('it is the workspace', 'Leave it out.');
    const names = [source, path].filter((name) => !isReserved(name));
    return names.map((name) => ({ source, target: pathInside(placement, name, userHome), readOnly }));
  });
  // Of two that name one place, the later wins.
  return [...new Map(shares.map((share) => [share.target, share])).values()];
}
