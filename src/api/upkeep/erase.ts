// Deleting what a sandbox has stored. The agent wrote much of it, so no link is followed.

import { existsSync, lstatSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { AGENTS } from '../../agents/index.ts';
import { forgetSandbox } from '../../checkpoints/prune.ts';
import { runningWithoutLock } from '../../compat/bash-daemons.ts';
import { fetchRemoteWork, hasRemoteStorage, releaseRemoteStorage } from '../../engines/remote-work.ts';
import type { End } from '../../handoff/format/address.ts';
import { forgetPairsOf } from '../../handoff/pairs.ts';
import type { Context } from '../../host/context.ts';
import { hasBashImage, noteBashImage } from '../../images/bash-images.ts';
import { countAside } from '../../protection/set-aside.ts';
import { errorCode, errorMessage, SandyError, unless } from '../../shared/errors.ts';
import { namesIn } from '../../shared/files.ts';
import { isWithin } from '../../shared/paths.ts';
import { printable, shellWord } from '../../shared/text.ts';
import { checkpointsDir } from '../../store/checkpoint-layout.ts';
import { removeSynced, syncPath } from '../../store/durable.ts';
import { commandFor, ID_HASH, identifySandbox, type SandboxIdentity } from '../../store/identity.ts';
import { approvalFilesOf, IN_SANDBOX, STATE_DIRS, sandboxDir, sandboxesDir } from '../../store/layout.ts';
import { makeRoom } from '../../store/reserve.ts';
import { recordedTask, recordedWorkspace, sandboxIds, tasksOf } from '../../store/sandbox-records.ts';
import { hasEntry } from '../../store/stored-json.ts';
import { BusyError, lockSandbox } from '../../supervisor/lock.ts';
import { clearLeftovers, outlivesSupervisor } from '../../supervisor/recovery/leftovers.ts';
import { runState, startingEngine } from '../../supervisor/run-record.ts';
import * as untrusted from '../../untrusted/index.ts';
import { howToKeep, warnOfOverlayWork } from './overlay-work.ts';
import { survey } from './survey.ts';

/** Some entries of one sandbox, as paths below `sandboxes/`, and its approval files. */
export interface Erasure {
  name: string;
  entries: string[];
  approvals: string[];
  /** The id of the store that is to forget the sandbox's checkpoints. */
  store?: string;
  /** Other sandboxes keep their checkpoints in that store, so its directory stays. */
  isStoreShared?: boolean;
  isTask?: boolean;
  /** Its pairs go with it. */
  paired?: End;
}

const OF_TASK = [IN_SANDBOX.task, STATE_DIRS.copy, STATE_DIRS.gitCopy];
const ALWAYS_KEPT = [
  ...OF_TASK,
  IN_SANDBOX.workspace,
  IN_SANDBOX.engine,
  IN_SANDBOX.bareHandoffEnabled,
  IN_SANDBOX.setAside,
];

const APPROVALS = [IN_SANDBOX.writableSymlinks, IN_SANDBOX.readOnlySymlinks, IN_SANDBOX.allowedHosts];

/** Throws unless the sandbox exists and is stopped. */
export async function planReset(
  context: Context,
  { id: name, workspace }: SandboxIdentity,
  keepApprovals: boolean,
): Promise<Erasure> {
  const { home } = context;
  if (!sandboxIds(home).includes(name))
    throw new SandyError('not_found', `${workspace} has no sandbox.`, 'See sandy --list.');
  await refuseIfInUse(context, name);
  warnOfOverlayWork(context, name, workspace);
  const keep: string[] = [...ALWAYS_KEPT, ...(keepApprovals ? APPROVALS : [])];
  const inside = readdirSync(sandboxDir(home, name)).filter((entry) => !keep.includes(entry));
  return { name, entries: [...inside.map((entry) => `${name}/${entry}`), ...besideIt(home, name)], approvals: [] };
}

export function planRemoval(context: Context, name: string): Erasure {
  const { home, log } = context;
  const count = countAside(sandboxDir(home, name));
  const workspace = recordedWorkspace(sandboxDir(home, name));
  if (count > 0) {
    const advice = workspace ? `\n${howToKeep(workspace)}` : '';
    log.warn(`${name} holds changes that are set aside (${count}), and they go with it.${advice}`);
  }
  if (workspace) warnOfOverlayWork(context, name, workspace);
  const task = recordedTask(sandboxDir(home, name));
  const isTask = task !== undefined;
  const store = isTask && workspace ? identifySandbox(workspace).id : name;
  const tasks = workspace && !isTask ? tasksOf(home, workspace) : [];
  if (workspace && tasks.length > 0)
    log.info(
      `The tasks of ${workspace} stay, with their copies and checkpoints: ${printable(tasks.join(', '))}\n` +
        "They share the workspace's approvals and saved hosts, and lose them too.\n" +
        `To remove one: sandy --workspace ${shellWord(workspace)} --task NAME --discard`,
    );
  return {
    name,
    isTask,
    isStoreShared: isTask || tasks.length > 0,
    ...(task !== undefined && workspace && { paired: { workspace, task } }),
    entries: [...(isTask ? [`${name}/${STATE_DIRS.copy}`] : []), name, ...besideIt(home, name)],
    approvals: isTask ? [] : approvalFilesOf(home, name, workspace),
    ...(existsSync(checkpointsDir(home, store)) && { store }),
  };
}

export function erasedPaths({ home }: Context, { name, entries, approvals, store, isStoreShared }: Erasure): string[] {
  const describe = (folder: string): string =>
    isStoreShared ? `the checkpoints of ${name} in ${folder}` : `${folder} (the checkpoints of ${name})`;
  const checkpoints = store ? [describe(checkpointsDir(home, store))] : [];
  const remote = hasRemoteStorage({ home }, name) ? [`the volume claim of ${name} in its cluster`] : [];
  return [...entries.map((entry) => join(sandboxesDir(home), entry)), ...approvals, ...checkpoints, ...remote];
}

async function refuseIfInUse(context: Context, name: string): Promise<void> {
  const { holder, record } = runState(context.home, name);
  if (holder?.alive) throw new BusyError(context, record?.plan.sandbox ?? { id: name, workspace: name }, holder);
  const isKnown = record !== undefined || startingEngine(context.home, name) !== undefined;
  if ((await outlivesSupervisor(context, record)) || (!isKnown && (await runningWithoutLock(context, name)))) {
    throw new SandyError(
      'sandbox_busy',
      `The sandbox ${name} is still running.`,
      `End it first, with ${commandFor({ task: recordedTask(sandboxDir(context.home, name)) })} --stop in its workspace.`,
    );
  }
}

/** Under the lock, so that no launch starts half-way. */
export async function erase(context: Context, { name, entries, approvals, store, paired }: Erasure): Promise<void> {
  await refuseIfInUse(context, name);
  const isWhole = entries.includes(name);
  // On a full disk even the lock cannot be made. No launch can start then either, so deleting without it is safe.
  const isFull = !makeRoom(context.home);
  if (isFull && isWhole) retireCopy(context.home, name);
  for (const inside of isFull ? namesIn(sandboxDir(context.home, name)) : []) {
    const entry = `${name}/${inside}`;
    if (
      entries.some((it) => isWithin(it, entry)) &&
      untrusted.statEntry(sandboxesDir(context.home), entry)?.kind === 'folder'
    )
      untrusted.removeTree(sandboxesDir(context.home), entry, 'stopped');
  }
  const lock = await lockSandbox(context, { id: name, workspace: name });
  try {
    await clearLeftovers(context, name);
    // A reset keeps the task's copy, so that must first have all of the work.
    if (!isWhole) await fetchRemoteWork(context, name);
    await releaseRemoteStorage(context, name);
    if (paired) forgetPairsOf(context.home, paired);
    const hadImage = hasBashImage(context.home, name);
    if (isWhole) {
      retireCopy(context.home, name);
      // The copy goes first, so that what a kill leaves is still known to be a task's.
      untrusted.removeTree(sandboxesDir(context.home), `${name}/${IN_SANDBOX.copyDraft}`, 'stopped');
    }
    for (const entry of entries) untrusted.removeTree(sandboxesDir(context.home), entry, 'stopped');
    syncPath(isWhole ? sandboxesDir(context.home) : sandboxDir(context.home, name));
    // A full disk has room for the note only now.
    if (hadImage) noteBashImage(context.home, name);
    for (const file of approvals) removeSynced(file);
    if (store) await forgetSandbox(context, store, name);
  } finally {
    lock.release();
  }
}

/** A copy that is half deleted under its real name would pass for work that deletes those files, and be applied. */
function retireCopy(home: string, name: string): void {
  const folder = sandboxDir(home, name);
  if (!hasEntry(join(folder, STATE_DIRS.copy))) return;
  untrusted.removeTree(folder, IN_SANDBOX.copyDraft, 'stopped');
  // A full disk may refuse the new name, and deleting is the only way out of that.
  unless(['ENOSPC'], () => renameSync(join(folder, STATE_DIRS.copy), join(folder, IN_SANDBOX.copyDraft)));
  syncPath(folder);
}

function besideIt(home: string, name: string): string[] {
  const entries = AGENTS.flatMap(({ besideSandbox }) => (besideSandbox ? name + besideSandbox : []));
  return entries.filter((entry) => existsSync(join(sandboxesDir(home), entry)));
}

/** Throws unless a sandbox has this id and is stopped. An id counts only if it is in the listing, so it cannot be a path. */
export async function requireRemovable(context: Context, id: string): Promise<void> {
  const ids = sandboxIds(context.home);
  // The sandbox of a workspace such as ~/.dotfiles starts with a dot too, but it ends in a hash.
  if (!ids.includes(id) || (id.startsWith('.') && !ID_HASH.test(id))) {
    const meant = ids.filter((other) => other.replace(ID_HASH, '') === id);
    throw new SandyError(
      'not_found',
      `There is no sandbox named ${id}.`,
      `${meant.length > 0 ? `Did you mean ${meant.join(' or ')}? ` : ''}--workspace PATH takes a path from sandy --list.`,
    );
  }
  await refuseIfInUse(context, id);
}

/** The ids of the stopped sandboxes whose workspace is gone. */
export async function orphanedSandboxes(context: Context): Promise<string[]> {
  const names: string[] = [];
  for (const { id: name, workspace, task } of survey(context.home)) {
    if (!workspace || !isGone(workspace)) continue;
    if (task !== undefined) {
      const command = `sandy --workspace ${shellWord(workspace)} --task ${task} --discard`;
      context.log.warn(
        `${name} is skipped, since its copy may be all that is left of the project. To remove it: ${command}`,
      );
      continue;
    }
    await refuseIfInUse(context, name).then(
      () => names.push(name),
      (error) => context.log.warn(`${name} is skipped: ${errorMessage(error)}`),
    );
  }
  return names;
}

/** A path that merely cannot be looked at is not gone. */
function isGone(path: string): boolean {
  try {
    return !lstatSync(path);
  } catch (error) {
    return errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR';
  }
}
