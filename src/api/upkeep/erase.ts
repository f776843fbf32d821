// Deleting what a sandbox has stored. The agent wrote much of it, so no link is followed.
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { AGENTS } from '../../agents/index.ts';
import { runningWithoutLock } from '../../compat/bash-daemons.ts';
import type { Context } from '../../host/context.ts';
import { noteBashImage } from '../../images/bash-images.ts';
import { SandyError } from '../../shared/errors.ts';
import { namesIn } from '../../shared/files.ts';
import { sha256 } from '../../shared/hash.ts';
import { isWithin } from '../../shared/paths.ts';
import { ID_HASH } from '../../store/identity.ts';
import { sandboxDir, sandboxesDir } from '../../store/layout.ts';
import { makeRoom } from '../../store/reserve.ts';
import { recordedWorkspace } from '../../store/sandbox-records.ts';
import { BusyError, lockWorkspace } from '../../supervisor/lock.ts';
import { clearLeftovers, outlivesSupervisor } from '../../supervisor/recovery/leftovers.ts';
import { runState } from '../../supervisor/run-record.ts';
import { removeTree, statEntry } from '../../untrusted/index.ts';

/** Some entries of one sandbox, as paths below `sandboxes/`, and its approval files. */
export interface Erasure {
  name: string;
  entries: string[];
  approvals: string[];
}

/** All but the entries named in `keep`. */
export function planReset({ home }: Context, name: string, keep: string[]): Erasure {
  const inside = readdirSync(sandboxDir(home, name)).filter((entry) => !keep.includes(entry));
  return { name, entries: [...inside.map((entry) => `${name}/${entry}`), ...besideIt(home, name)], approvals: [] };
}

export function planRemoval({ home }: Context, name: string): Erasure {
  const workspace = recordedWorkspace(sandboxDir(home, name));
  // Approvals are named for 16 digits of the workspace's hash, and a sandbox for the first 8.
  const hash = workspace ? sha256(workspace).slice(0, 16) : `${ID_HASH.exec(name)?.[1]}[0-9a-f]{8}`;
  const approvals = namesIn(join(home, 'approvals')).filter((file) => new RegExp(`-${hash}\\.list$`).test(file));
  return {
    name,
    entries: [name, ...besideIt(home, name)],
    approvals: approvals.map((file) => join(home, 'approvals', file)),
  };
}

export function erasedPaths({ home }: Context, { entries, approvals }: Erasure): string[] {
  return [...entries.map((entry) => join(sandboxesDir(home), entry)), ...approvals];
}

export async function refuseIfInUse(context: Context, name: string): Promise<void> {
  const { holder, record } = runState(context.home, name);
  if (holder?.alive) throw new BusyError(context, { name, path: name }, holder);
  if ((await outlivesSupervisor(context, record)) || (!record && (await runningWithoutLock(context, name)))) {
    throw new SandyError(
      'sandbox_busy',
      `The sandbox ${name} is still running.`,
      'End it first, with sandy --stop in its workspace.',
    );
  }
}

/** Under the lock, so that no launch starts half-way. */
export async function erase(context: Context, { name, entries, approvals }: Erasure): Promise<void> {
  await refuseIfInUse(context, name);
  // Where there is no room for the lock, there is none for a launch either.
  for (const inside of makeRoom(context.home) ? [] : namesIn(sandboxDir(context.home, name))) {
    const entry = `${name}/${inside}`;
    if (entries.some((it) => isWithin(it, entry)) && statEntry(sandboxesDir(context.home), entry)?.kind === 'folder')
      removeTree(sandboxesDir(context.home), entry, 'stopped');
  }
  const lock = await lockWorkspace(context, { name, path: name });
  try {
    await clearLeftovers(context, name);
    for (const entry of entries) removeTree(sandboxesDir(context.home), entry, 'stopped');
    noteBashImage(context.home, name);
    for (const file of approvals) rmSync(file, { force: true });
  } finally {
    lock.release();
  }
}

function besideIt(home: string, name: string): string[] {
  const entries = AGENTS.flatMap(({ besideSandbox }) => (besideSandbox ? name + besideSandbox : []));
  return entries.filter((entry) => existsSync(join(sandboxesDir(home), entry)));
}
