import { closeSync, type Dirent, openSync, readdirSync, readSync } from 'node:fs';
import { relative } from 'node:path';
import { unless } from '../../shared/errors.ts';

/** A launch waits for the search, so it goes breadth first and gives up after this long. */
const BUDGET_MS = 50;
const MAX_DEPTH = 7;
/** Packages that ship every platform's binary keep them here. */
const ALL_PLATFORMS = /^(prebuilds|prebuilt|vendor|bin|napi-v\d+)$/;

/** A warning if node_modules was installed on another system, as a Mac's is. */
export function foreignModules(workspace: string): string[] {
  const deadline = performance.now() + BUDGET_MS;
  const queue = [{ folder: `${workspace}/node_modules`, depth: 0 }];
  for (const { folder, depth } of queue) {
    if (performance.now() > deadline) break;
    const entries: Dirent[] =
      unless(['ENOENT', 'ENOTDIR', 'EACCES'], () => readdirSync(folder, { withFileTypes: true })) ?? [];
    const modules = entries
      .filter((entry) => entry.isFile() && entry.name.endsWith('.node'))
      .map(({ name }) => `${folder}/${name}`);
    if (modules[0] && !modules.some(isElf)) {
      return [`${relative(workspace, modules[0])} was built for another system. To mend that, run inside: npm rebuild`];
    }
    const below =
      depth < MAX_DEPTH ? entries.filter((entry) => entry.isDirectory() && !ALL_PLATFORMS.test(entry.name)) : [];
    for (const { name } of below) queue.push({ folder: `${folder}/${name}`, depth: depth + 1 });
  }
  return [];
}

function isElf(path: string): boolean {
  const magic = Buffer.alloc(4);
  const file = openSync(path, 'r');
  readSync(file, magic);
  closeSync(file);
  return magic.toString('latin1') === '\x7fELF';
}
