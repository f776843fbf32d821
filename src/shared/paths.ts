import { dirname, join } from 'node:path';

/** True for `folder` itself and all below it. `/x/proj2` is not within `/x/proj`. */
export function isWithin(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`);
}

/** The parents of an absolute path, from the nearest up to `/`. */
export function foldersAbove(path: string): string[] {
  const folders: string[] = [];
  for (let end = path.lastIndexOf('/'); end > 0; end = path.lastIndexOf('/', end - 1)) folders.push(path.slice(0, end));
  return path === '/' ? folders : [...folders, '/'];
}

/** Whether one of `folders` is `path` or lies above it. It takes the same time however many there are. */
export function isWithinAny(folders: ReadonlySet<string>, path: string): boolean {
  return folders.has(path) || foldersAbove(path).some((folder) => folders.has(folder));
}

export function expandTilde(path: string, userHome: string): string {
  return path === '~' || path.startsWith('~/') ? join(userHome, path.slice(1)) : path;
}

/** The mount that holds `target`: the nearest one above it. `mounts` is keyed by target. */
export function holderOf<M>(mounts: ReadonlyMap<string, M>, target: string): M | undefined {
  if (target === '/') return undefined;
  return mounts.get(dirname(target)) ?? holderOf(mounts, dirname(target));
}

/** As the system's own limit. Following a path costs the square of its length. */
export const MAX_PATH_LENGTH = 4096;
