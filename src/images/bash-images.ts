// The bash sandy's project images do not say which SANDY_HOME built them. So each home notes the sandboxes that it has
// removed, and `--gc` deletes the images of those alone.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { replaceFile } from '../shared/files.ts';
import { cacheDir, IN_CACHE, IN_SANDBOX, sandboxDir } from '../store/layout.ts';

export function bashImageName(sandbox: string): string {
  return `sandy-project-${sandbox.toLowerCase()}`;
}

/** The only sign that the image is this home's. It is erased with the sandbox. */
export function hasBashImage(home: string, name: string): boolean {
  return existsSync(join(sandboxDir(home, name), IN_SANDBOX.bashProjectImage));
}

export function noteBashImage(home: string, name: string): void {
  replaceFile(noteOf(home, bashImageName(name)), '');
}

export function isNotedBashImage(home: string, tag: string): boolean {
  return existsSync(noteOf(home, tag.replace(/:latest$/, '')));
}

function noteOf(home: string, image: string): string {
  return join(cacheDir(home), IN_CACHE.bashImages, image);
}
