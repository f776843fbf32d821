import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unless } from '../shared/errors.ts';

/** Where tools that do not use `~/.cache` keep their downloads, below the home. */
const CACHES = [
  ...['.npm', '.yarn/berry'],
  ...['.m2', '.gradle', '.ivy2', '.sbt', '.konan'],
  ...['.gem', '.bundle/cache', '.nuget', '.pub-cache', '.hex', '.cabal', '.stack', '.conan2'],
];
/** Errors that only cost a tool its lasting cache: a mount or a file is at that path, or the disk is full. */
const HARMLESS = ['EEXIST', 'EROFS', 'ENOTDIR', 'ENOENT', 'ELOOP', 'EACCES', 'ENOSPC', 'EDQUOT'];

/** Makes each a symlink into `~/.cache`, which is kept between runs. A mount for each would slow every launch. */
export function linkCaches(home: string): void {
  for (const name of CACHES) {
    const [link, folder] = [join(home, name), join(home, '.cache/sandy', name)];
    unless(HARMLESS, () => {
      for (const path of [folder, dirname(link)]) mkdirSync(path, { recursive: true });
      symlinkSync(folder, link);
    });
  }
}
