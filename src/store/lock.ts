// A lock is a directory with a `pid` file, as in the bash sandy. It also holds symlinks `owner.0`, `owner.1` and so on,
// each naming a process. A dead owner's lock goes to whoever creates the next symlink, which only one caller can do.
import { lstatSync, mkdirSync, readdirSync, readlinkSync, rmdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { identify, isAlive, pidOf, ranAt } from '../host/process-identity.ts';
import { ifExists, SandyError, unless } from '../shared/errors.ts';
import { makeFolder, namesIn, readText, removeTree, replaceFile } from '../shared/files.ts';
import { shellWord } from '../shared/text.ts';
import { sleep } from '../shared/waiting.ts';

export interface Lock {
  release(): void;
}

export interface Holder {
  /** As written in the lock. Empty while the lock is being made or removed. */
  pid: string;
  /** `undefined` when the lock names no process. */
  alive: boolean | undefined;
  /** The last link of the chain. A lock of the bash sandy has none. */
  link?: { index: number; identity: string };
}

/** How long a lock may stay empty before its maker counts as dead. */
const EMPTY_GRACE_MS = 1000;

/** Takes the lock, or tells who has it. */
export async function tryLock(folder: string): Promise<Lock | Holder> {
  makeFolder(dirname(folder));
  for (;;) {
    const created = unless(['EEXIST'], () => mkdirSync(folder) ?? true);
    const holder = created ? undefined : lockHolder(folder);
    if (holder?.alive) return holder;
    if (!created && !holder && ifExists(() => lstatSync(folder))?.isDirectory() === false) {
      throw new SandyError(
        'damaged_record',
        `The lock ${folder} is not a folder.`,
        `Remove it: rm ${shellWord(folder)}`,
      );
    }
    if ((created || (holder && isAbandoned(folder, holder))) && claim(folder, holder)) {
      return heldLock(folder);
    }
    await sleep(10);
  }
}

/** Runs `action` under the lock, after waiting for any live holder. */
export async function withLock<T>(
  folder: string,
  { waiting, signal }: { waiting(): void; signal?: AbortSignal },
  action: () => Promise<T>,
): Promise<T> {
  for (let tries = 0; ; tries++) {
    signal?.throwIfAborted();
    const lock = await tryLock(folder);
    if ('release' in lock) return action().finally(() => lock.release());
    if (tries === 0) waiting();
    await sleep(200);
  }
}

/** `undefined` when there is no lock. Writes nothing. */
export function lockHolder(folder: string): Holder | undefined {
  const names = ifExists(() => readdirSync(folder));
  if (!names) return undefined;
  const link = lastLink(folder, names);
  if (link) return { pid: String(pidOf(link.identity)), alive: isAlive(link.identity), link };
  const pid = readText(join(folder, 'pid'))?.trim() ?? '';
  const writtenAt = ifExists(() => lstatSync(join(folder, 'pid')).mtimeMs) ?? 0;
  return { pid, alive: /^\d+$/.test(pid) ? ranAt(Number(pid), writtenAt) : undefined };
}

/** Completes a lock that this process has just claimed. */
function heldLock(folder: string): Lock {
  try {
    replaceFile(join(folder, 'pid'), `${process.pid}\n`, 0o644);
  } catch (error) {
    // The claim would otherwise hold for as long as this process lives.
    release(folder);
    throw error;
  }
  let isHeld = true;
  return {
    release() {
      // By a second call, another sandbox of this same process may hold the lock.
      if (isHeld) release(folder);
      isHeld = false;
    },
  };
}

function lastLink(folder: string, names: string[]): Holder['link'] {
  const index = Math.max(...names.map((name) => Number(/^owner\.(\d+)$/.exec(name)?.[1] ?? -1)));
  const identity = index >= 0 && ifExists(() => readlinkSync(join(folder, `owner.${index}`)));
  return identity ? { index, identity } : undefined;
}

function isAbandoned(folder: string, holder: Holder): boolean {
  if (holder.alive === false) return true;
  const changedAt = ifExists(() => lstatSync(folder).mtimeMs) ?? Date.now();
  if (Math.abs(Date.now() - changedAt) < EMPTY_GRACE_MS) return false;
  if (readText(join(folder, 'pid')) === undefined) return true;
  throw new SandyError(
    'damaged_record',
    `The lock ${folder} names no process.`,
    `If no sandy is running there, remove it: rm -r ${shellWord(folder)}`,
  );
}

function claim(folder: string, previous: Holder | undefined): boolean {
  const index = (previous?.link?.index ?? -1) + 1;
  const mine = join(folder, `owner.${index}`);
  if (!unless(['EEXIST', 'ENOENT'], () => symlinkSync(identify(process.pid) ?? '', mine) ?? true)) return false;
  // The folder may have been removed and made anew since it was read.
  const unchanged = previous?.link
    ? ifExists(() => readlinkSync(join(folder, `owner.${index - 1}`))) === previous.link.identity
    : (readText(join(folder, 'pid'))?.trim() ?? '') === (previous?.pid ?? '');
  if (!unchanged) removeTree(mine);
  return unchanged;
}

function release(folder: string): void {
  const names = namesIn(folder);
  const link = lastLink(folder, names);
  if (!link || pidOf(link.identity) !== process.pid) return;
  const mine = `owner.${link.index}`;
  for (const name of [...names.filter((other) => other !== mine), mine]) removeTree(join(folder, name));
  unless(['ENOENT', 'ENOTEMPTY'], () => rmdirSync(folder));
}
