// The bash sandy's project images do not say which SANDY_HOME built them. So each home notes the sandboxes that it has
// removed, and `--gc` deletes the images of those alone.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { replaceFile } from '../shared/files.ts';
import { cacheDir, IN_CACHE, IN_SANDBOX, sandboxDir } from '../store/layout.ts';

export function bashImageName(sandbox: string): string {
  return `sandy-project-${sandbox.toLowerCase()}`;
}

/** For a sandbox that is about to be erased, and with it the only sign that the image is this home's. */
export function noteBashImage(home: string, name: string): void {
  if (existsSync(join(sandboxDir(home, name), IN_SANDBOX.bashProjectImage)))
    replaceFile(noteOf(home, bashImageName(name)), '');
}

export function isNotedBashImage(home: string, tag: string): boolean {
  return existsSync(noteOf(home, tag.replace(/:latest$/, '')));
}

function noteOf(home: string, image: string): string {
  return join(cacheDir(home), IN_CACHE.bashImages, image);
}
