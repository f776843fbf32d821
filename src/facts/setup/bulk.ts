// Searches a tree before it is mounted. A mount shows each file as it is, so what needs a change must be copied instead.
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { unless } from '../../shared/errors.ts';
import { isWithin } from '../../shared/paths.ts';
import * as untrusted from '../../untrusted/index.ts';
import type { Inventory } from './inventory.ts';
import { nameSecretIn, withheldFrom } from './secrets.ts';
import { DEPENDENCIES, type Located, SKIPPED } from './tree.ts';

const MEDIA = /\.(png|jpe?g|gif|webp|ico|pdf|[ot]tf|woff2?|zip|t?gz|mp[34]|wav|wasm|node|so|dylib|pyc|xsd)$/i;

/** The real paths in the tree that cannot be shown as they are. `isAdapted` picks those that sandy rewrites. */
export function unmountable(inventory: Inventory, top: Located, isAdapted: (real: string) => boolean): string[] {
  const { room } = inventory;
  const found: string[] = [];
  const visit = (path: string, kind: untrusted.EntryKind): void => {
    const name = path.slice(path.lastIndexOf('/') + 1);
    if (SKIPPED.includes(name) || DEPENDENCIES.includes(name) || MEDIA.test(name)) return;
    const size = kind === 'file' ? (untrusted.statAt(path)?.size ?? 0) : 0;
    if (room.searchedFiles-- <= 0 || size > room.searchedBytes) {
      inventory.note(`${inventory.shown(top.source)} goes in, and is too large to search all of it for keys.`);
    } else if (kind === 'folder') {
      for (const entry of untrusted.entriesAt(path) ?? []) visit(join(path, entry.name), entry.kind);
    } else if (kind === 'link') {
      const to = untrusted.linkAt(path) ?? '';
      if (isAbsolute(to) || !isWithin(top.real, resolve(dirname(path), to))) found.push(path);
    } else if (kind === 'file') {
      room.searchedBytes -= size;
      const bytes = unless(['EACCES', 'EPERM'], () => untrusted.readFile('/', path.slice(1), size + (1 << 20)));
      const text = bytes?.toString('latin1') ?? '';
      if (isAdapted(path) || withheldFrom(inventory, path, text) !== text) found.push(path);
      else if (!name.endsWith('.md')) nameSecretIn(inventory, top.source + path.slice(top.real.length), text);
    }
  };
  visit(top.real, top.kind);
  return found;
}
