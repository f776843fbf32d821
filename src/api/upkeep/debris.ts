// What a killed command leaves under SANDY_HOME besides its run: drafts, shared locks and half a copy for a task.
import { readdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Garbage } from '../../engines/types.ts';
import { INBOX, RESULTS, STATUS, VIEWS } from '../../handoff/format/mailbox.ts';
import { identify } from '../../host/process-identity.ts';
import { ifExists } from '../../shared/errors.ts';
import { namesIn } from '../../shared/files.ts';
import { checkpointStoresDir, IN_CHECKPOINTS } from '../../store/checkpoint-layout.ts';
import { handoffFolder, IN_INTENT, mailboxFolder, stagingIn } from '../../store/handoff-layout.ts';
import {
  approvalsDir,
  cacheDir,
  guestsDir,
  IN_CACHE,
  IN_HOME,
  IN_SANDBOX,
  installsLock,
  lockDir,
  sandboxDir,
  sandboxesDir,
} from '../../store/layout.ts';
import { lockHolder, tryLock } from '../../store/lock.ts';
import { loginsDir } from '../../store/login-layout.ts';
import { hasEntry } from '../../store/stored-json.ts';
import * as untrusted from '../../untrusted/index.ts';

/** Each kind of draft has its writer's pid in its name, which tells whether the writer is gone. */
const DRAFT = /\.(\d+)\.new$|\.(?:sandy-)?(\d+)-\w+\.tmp$|^\.room-(\d+)$/;

export function debris(home: string, sandboxes: string[], live: Set<string>): Garbage[] {
  const drafts = hostFolders(home, sandboxes).flatMap((folder) =>
    namesIn(folder).flatMap((name) => (isAbandoned(name) ? join(folder, name) : [])),
  );
  const sharedLocks = [
    ...childrenOf(loginsDir(home)).filter((path) => path.endsWith('.lock')),
    ...[IN_CACHE.buildLock, IN_CACHE.pushLock].map((name) => join(cacheDir(home), name)),
    installsLock(home),
  ];
  const halfCopies = sandboxes
    .filter((id) => !live.has(id))
    .map((id) => ({ lock: lockDir(home, id), path: join(sandboxDir(home, id), IN_SANDBOX.copyDraft) }))
    .filter(({ path }) => hasEntry(path));
  return [
    ...drafts.map((path): Garbage => ({ kind: 'leftover', name: path, remove: async () => remove(path) })),
    ...sharedLocks.filter((lock) => hasEntry(lock) && !lockHolder(lock)?.alive).map((lock) => underLock(lock)),
    ...halfCopies.map(({ lock, path }) => underLock(lock, path)),
  ];
}

function isAbandoned(name: string): boolean {
  const writer = DRAFT.exec(name)?.slice(1).find(Boolean);
  return writer !== undefined && !identify(Number(writer));
}

/** The directories in which only sandy chooses names. An attachment or an agent's file may look like a draft. */
function hostFolders(home: string, sandboxes: string[]): string[] {
  const ofSandbox = (id: string): string[] => {
    const [folder, mailbox] = [sandboxDir(home, id), mailboxFolder(home, id)];
    return [
      ...['', IN_SANDBOX.setAside].map((name) => join(folder, name)),
      ...['', INBOX, STATUS, VIEWS, RESULTS].map((name) => join(mailbox, name)),
      stagingIn(mailbox),
    ];
  };
  const ofStore = (store: string): string[] =>
    [IN_CHECKPOINTS.timelines, IN_CHECKPOINTS.statCaches].map((name) => join(store, name));
  return [
    ...[home, approvalsDir(home), loginsDir(home), sandboxesDir(home), join(home, IN_HOME.discardedClaims)],
    ...[cacheDir(home), join(cacheDir(home), IN_CACHE.etcSnapshots), guestsDir(home), ...childrenOf(guestsDir(home))],
    ...sandboxes.flatMap(ofSandbox),
    ...childrenOf(checkpointStoresDir(home)).flatMap(ofStore),
    ...withSubfolders(handoffFolder(home)),
  ];
}

function withSubfolders(folder: string): string[] {
  const isSandys = (name: string): boolean => !DRAFT.test(name) && name !== dirname(IN_INTENT.attachment('any'));
  const below = (ifExists(() => readdirSync(folder, { withFileTypes: true })) ?? []).filter(
    (it) => it.isDirectory() && isSandys(it.name),
  );
  return [folder, ...below.flatMap(({ name }) => withSubfolders(join(folder, name)))];
}

function childrenOf(folder: string): string[] {
  return namesIn(folder).map((name) => join(folder, name));
}

/** Taking a dead process's lock and releasing it removes the lock. */
function underLock(lock: string, path?: string): Garbage {
  const takeOver = async (): Promise<boolean> => {
    const taken = await tryLock(lock);
    if (!('release' in taken)) return false;
    try {
      return path === undefined || remove(path);
    } finally {
      taken.release();
    }
  };
  return { kind: 'leftover', name: path ?? lock, remove: takeOver };
}

/** A demo's home and a task's copy may hold read-only directories and an agent's symlinks. */
function remove(path: string): true {
  untrusted.removeTree(dirname(path), basename(path), 'stopped');
  return true;
}
