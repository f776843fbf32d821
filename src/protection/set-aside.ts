// What the quarantine has taken out of the workspace. Each item is a file in the sandbox's directory until it is
// accepted.

import { join } from 'node:path';
import { gitConfigText } from '../shared/git/config-text.ts';
import { sha256 } from '../shared/hash.ts';
import { publishedIn, replaceSynced } from '../store/durable.ts';
import { IN_SANDBOX } from '../store/layout.ts';
import type { SetAside } from '../store/schemas/pending.ts';
import { SetAsideSchema } from '../store/schemas/pending.ts';
import { readIfIntact } from '../store/stored-json.ts';
import type { Content } from '../untrusted/index.ts';
import * as untrusted from '../untrusted/index.ts';
import { type GitSetting, parseGitConfig } from '../workspace/git/config.ts';
import type { PendingChange } from './pending.ts';

/** Caps, since the agent can plant any number of files. */
const MAX = { items: 200, bytes: 4 << 20, files: 1000 };

/** Stores the content that lies at `from`. False, or an error, if it is too much. */
export function storeAside(
  sandboxDir: string,
  item: Pick<SetAside, 'path' | 'why' | 'settings'>,
  from: string,
): boolean {
  const files: SetAside['files'] = [];
  for (const entry of untrusted.readTree('/', from.slice(1), MAX.bytes)) {
    if (files.length >= MAX.files) return false;
    // git's sample hooks come with every repository, and would bury the real one in a review.
    if (entry.kind === 'folder' || /^[\w-]+\.sample$/.test(entry.path)) continue;
    const [mode, bytes] =
      entry.kind === 'file'
        ? [untrusted.fileMode(entry.mode), entry.bytes]
        : [untrusted.SYMLINK_MODE, Buffer.from(entry.text)];
    files.push({ name: entry.path, mode, base64: bytes.toString('base64') });
  }
  if (countAside(sandboxDir) >= MAX.items) return false;
  const name = `${sha256(JSON.stringify([item.path, files])).slice(0, 16)}.json`;
  replaceSynced(
    join(sandboxDir, IN_SANDBOX.setAside, name),
    JSON.stringify({ format: 1, ...item, atMs: Date.now(), files }),
  );
  return true;
}

export function countAside(sandboxDir: string): number {
  return publishedIn(join(sandboxDir, IN_SANDBOX.setAside)).length;
}

/** The oldest first, each with the file that holds it. */
export function itemsAside(sandboxDir: string): (SetAside & { file: string })[] {
  const files = publishedIn(join(sandboxDir, IN_SANDBOX.setAside)).map((name) =>
    join(sandboxDir, IN_SANDBOX.setAside, name),
  );
  return files
    .flatMap((file) => {
      const item = readIfIntact(file, SetAsideSchema);
      return item ? [{ ...item, file }] : [];
    })
    .sort((a, b) => a.atMs - b.atMs);
}

/**
 * What restoring these items would change, file by file. Where two concern one file, the later is applied on top of the
 * earlier.
 */
export function restorations(items: (SetAside & { file: string })[]): PendingChange[] {
  const changes = new Map<string, PendingChange>();
  for (const item of items) {
    const want = (path: string, wanted: Content | undefined): void => {
      const files = [...(changes.get(path)?.setAside?.files ?? []), item.file];
      const setAside = { path: item.path, files };
      changes.set(path, { path, current: untrusted.contentAt(path), wanted, isHeld: false, setAside });
    };
    const isInTheWay = item.files.every(({ name }) => name !== '') && untrusted.statAt(item.path)?.kind !== 'folder';
    if (item.files.length === 0 || (isInTheWay && untrusted.statAt(item.path))) want(item.path, undefined);
    for (const { name, mode, base64 } of item.files) {
      const path = join(item.path, name);
      const content = { mode, bytes: Buffer.from(base64, 'base64') };
      const now = changes.get(path)?.wanted ?? untrusted.contentAt(path);
      want(path, item.settings && now ? withSettings(now, content, item.settings) : content);
    }
  }
  return [...changes.values()];
}

/** The old file with its comments, unless the config has changed since. Then the dropped settings are added to it. */
function withSettings(now: Content, old: Content, { kept, dropped }: NonNullable<SetAside['settings']>): Content {
  const lines = (settings: GitSetting[]): string[] => settings.map((setting) => setting.join('='));
  const present = lines(parseGitConfig(String(now.bytes)).settings);
  if (String(present) === String(lines(kept))) return old;
  const missing = dropped.filter((setting) => !present.includes(setting.join('=')));
  return {
    ...now,
    bytes: Buffer.concat([now.bytes, Buffer.from(missing.length > 0 ? `\n${gitConfigText(missing)}` : '')]),
  };
}
