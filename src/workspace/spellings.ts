// Some disks take several spellings of a name for one: those that ignore case, and those that normalise Unicode.
import { dirname, join } from 'node:path';
import * as untrusted from '../untrusted/index.ts';

const ASCII = /^[ -~]*$/;
/** The invisible characters that HFS+ leaves out when it compares names. */
const IGNORED = /[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;

/** A normal form of the name, equal for all spellings that any such disk may treat as the same. */
export function foldName(name: string): string {
  if (ASCII.test(name)) return name.toLowerCase();
  // Twice, since the capital of a letter such as ß is two letters, and ß has a capital of its own.
  return name.replace(IGNORED, '').toLowerCase().toUpperCase().toLowerCase().normalize('NFC');
}

/**
 * Other spellings by which this disk finds an existing entry. It tries one for each rule of case and Unicode, not every
 * one.
 */
export function otherSpellings(folder: string, name: string): string[] {
  const tries = new Set([name.toUpperCase(), name.toLowerCase(), name.normalize('NFC'), name.normalize('NFD')]);
  const found = [...tries].filter((other) => other !== name && untrusted.stampAt(join(folder, other)) !== undefined);
  const listed = found.length > 0 ? (untrusted.entriesAt(folder) ?? []).map((entry) => entry.name) : [];
  return found.filter((other) => !(listed.includes(other) && listed.includes(name)));
}

/** Whether the disk ignores case in this directory. It tries one of the entries, or the parent if none has a letter. */
export function ignoresCase(folder: string): boolean {
  const name = untrusted
    .entriesAt(folder)
    ?.find((it) => it.kind !== 'link' && /^[ -~]*[a-z][ -~]*$/i.test(it.name))?.name;
  if (name) return otherSpellings(folder, name).length > 0;
  return folder !== '/' && ignoresCase(dirname(folder));
}

/** `path` with one of its names below `root` spelt in another way. `known` spares repeated look-ups. */
export function aliasesOf(root: string, path: string, known = new Map<string, string[]>()): string[] {
  if (path === root || path === '/') return [];
  const [folder, name] = [dirname(path), path.slice(path.lastIndexOf('/') + 1)];
  const aliases = known.get(path) ?? [
    ...otherSpellings(folder, name).map((other) => join(folder, other)),
    ...aliasesOf(root, folder, known).map((alias) => join(alias, name)),
  ];
  known.set(path, aliases);
  return aliases;
}
