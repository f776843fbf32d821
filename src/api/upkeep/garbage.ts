import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { allEngines } from '../../engines/index.ts';
import type { Garbage } from '../../engines/types.ts';
import type { Context } from '../../host/context.ts';
import type { SandyError } from '../../shared/errors.ts';
import { namesIn, removeTree } from '../../shared/files.ts';
import { GUEST_HASH } from '../../shared/release.ts';
import { guestDir, guestsDir, lockDir, runDir, runsDir, sandboxesDir, sandboxLockedBy } from '../../store/layout.ts';
import { lockHolder, tryLock } from '../../store/lock.ts';
import { makeRoom } from '../../store/reserve.ts';
import { clearLeftovers, outlivesSupervisor } from '../../supervisor/recovery/leftovers.ts';
import { readRunRecord } from '../../supervisor/run-record.ts';
import { checkpointGarbage } from './checkpoint-garbage.ts';
import { debris } from './debris.ts';
import { lastImage, survey } from './survey.ts';

/** What can go, in the order of removal, and the engines that should have answered and did not. */
export async function collectGarbage(context: Context): Promise<{ garbage: Garbage[]; down: SandyError[] }> {
  const { home } = context;
  const sandboxes = survey(home);
  const owned = [
    ...new Set([
      ...namesIn(runsDir(home)),
      ...namesIn(sandboxesDir(home)).flatMap((name) => sandboxLockedBy(name) ?? []),
    ]),
  ];
  const live = new Set<string>();
  for (const name of owned) if (await isLive(context, name)) live.add(name);
  const unreachable: SandyError[] = [];
  const needs = {
    isDown: (failure: SandyError): void => void unreachable.push(failure),
    live,
    sandboxes: sandboxes.map(({ id }) => id),
    images: sandboxes.flatMap((sandbox) => lastImage(sandbox) ?? []),
  };
  const engines = await Promise.all(
    allEngines(context).map(async (engine) => {
      const failure = await engine.probe();
      return {
        failure,
        isLocal: engine.capabilities.sharedDisk,
        isUsed: sandboxes.some((sandbox) => sandbox.engine === engine.name),
        garbage: failure ? [] : await engine.garbage(needs),
      };
    }),
  );
  const noneAnswers = engines.every(({ failure, isLocal, isUsed }) => failure || !(isLocal || isUsed));
  return {
    garbage: [
      ...engines.flatMap(({ garbage }) => garbage),
      ...owned.filter((name) => !live.has(name)).map((name) => crashedRun(context, name)),
      ...(await checkpointGarbage(context)),
      ...oldGuests(home, live).map(file),
      ...debris(home, needs.sandboxes, live),
    ],
    down: [
      ...engines.flatMap(({ failure, isLocal, isUsed }) =>
        failure && (isUsed || (noneAnswers && isLocal)) ? [failure] : [],
      ),
      ...unreachable,
    ],
  };
}

/** In doubt a sandbox counts as live: its lock names nobody, or its engine cannot be asked. */
async function isLive(context: Context, name: string): Promise<boolean> {
  const holder = lockHolder(lockDir(context.home, name));
  if (holder?.alive || (holder?.alive === undefined && holder?.pid)) return true;
  const record = readRunRecord(context.home, name);
  return record?.plan.daemon === true && outlivesSupervisor(context, record).catch(() => true);
}

function crashedRun(context: Context, name: string): Garbage {
  const remove = async (): Promise<boolean> => {
    makeRoom(context.home);
    const lock = await tryLock(lockDir(context.home, name));
    if (!('release' in lock)) return false;
    await clearLeftovers(context, name).finally(() => lock.release());
    return !existsSync(runDir(context.home, name));
  };
  return { kind: 'leftover', name: `the lock and run files of ${name}`, remove };
}

function oldGuests(home: string, live: Set<string>): string[] {
  const mounts = [...live].flatMap((name) => readRunRecord(home, name)?.plan.mounts ?? []);
  const inUse = [GUEST_HASH, ...mounts.flatMap((mount) => (mount.kind === 'bind' ? [basename(mount.source)] : []))];
  const unused = namesIn(guestsDir(home)).filter((name) => /^[0-9a-f]{16}$/.test(name) && !inUse.includes(name));
  return unused.map((name) => guestDir(home, name));
}

function file(path: string): Garbage {
  return { kind: 'leftover', name: path, remove: async () => removeTree(path) ?? true };
}

export { pruneNetworks } from '../../engines/container/docker-state.ts';
