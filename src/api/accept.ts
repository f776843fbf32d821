// Shows and takes the changes to protected files.

import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Context } from '../host/context.ts';
import { physicalPath } from '../host/context.ts';
import {
  lapsedHoldWarnings,
  type PendingChange,
  type Places,
  pendingChanges,
  savedPlaces,
  settlePlaces,
} from '../protection/pending.ts';
import type { Proposal } from '../protection/proposals.ts';
import { propose } from '../protection/proposals.ts';
import { itemsAside, restorations } from '../protection/set-aside.ts';
import { SandyError } from '../shared/errors.ts';
import { removeTree } from '../shared/files.ts';
import { isWithin } from '../shared/paths.ts';
import { printable } from '../shared/text.ts';
import type { SandboxIdentity } from '../store/identity.ts';
import { lockDir, runDir, sandboxDir } from '../store/layout.ts';
import { lockHolder } from '../store/lock.ts';
import { sandboxIds } from '../store/sandbox-records.ts';
import { callSupervisor } from '../supervisor/control/client.ts';
import { lockSandbox } from '../supervisor/lock.ts';
import { recoverCrashedRun } from '../supervisor/recovery/index.ts';
import * as untrusted from '../untrusted/index.ts';

export interface Review {
  /** Absolute paths. Only the changes at or below them count. Empty means all. */
  paths: { path: string; given: string }[];
  /** Nothing is locked or changed, and `decide` is only shown the proposals. */
  dry: boolean;
  /** Says whether to take those proposals that apply. */
  decide(proposals: Proposal[]): Promise<boolean>;
}

/** Gives all that was proposed, and whether those that apply were taken. */
export async function acceptChanges(context: Context, sandbox: SandboxIdentity, review: Review): Promise<Reviewed> {
  const places = (): Places => savedPlaces(sandboxDir(context.home, sandbox.id), sandbox.workspace);
  if (review.dry) return reviewChanges(context, sandbox, review, places());
  if (lockHolder(lockDir(context.home, sandbox.id))?.alive) {
    // What was set aside can be restored at once. The rest waits.
    if (changesSetAside(context, sandbox).length > 0) return reviewChanges(context, sandbox, review, undefined);
    throw new SandyError(
      'sandbox_busy',
      `A sandbox is running in ${sandbox.workspace}, and replacing a protected file would end its protection.`,
      'End the sandbox first. To look now, add --dry-run.',
    );
  }
  await recoverCrashedRun(context, sandbox);
  const lock = await lockSandbox(context, sandbox);
  try {
    for (const text of lapsedHoldWarnings(context.env, places())) context.log.warn(text);
    await settlePlaces(context.env, places());
    return await reviewChanges(context, sandbox, review, places());
  } finally {
    lock.release();
  }
}

interface Reviewed {
  proposals: Proposal[];
  accepted: boolean;
}

async function reviewChanges(
  context: Context,
  sandbox: SandboxIdentity,
  { paths, dry, decide }: Review,
  places: Places | undefined,
): Promise<Reviewed> {
  const mayRun = dry && existsSync(runDir(context.home, sandbox.id));
  const aside = changesSetAside(context, sandbox);
  const held = places ? pendingChanges(context.env, places, mayRun ? 'running' : 'stopped') : [];
  const pending = [...aside, ...held.filter(({ path }) => !aside.some((it) => it.path === path))];
  const tops = paths.map(({ path: typed, given }) => {
    // The last name stays as it is, since a protected path can be a symlink.
    const top = join(physicalPath(dirname(typed)), basename(typed));
    if (pending.some(({ path }) => isWithin(top, path))) return top;
    throw new SandyError(
      'not_found',
      `No change waits at ${printable(given)}.`,
      'sandy --accept --dry-run shows those that do.',
    );
  });
  const proposals = pending
    // A directory that was set aside comes back whole.
    .filter(
      ({ path, setAside }) =>
        tops.length === 0 || tops.some((top) => isWithin(top, path) || (setAside && isWithin(setAside.path, top))),
    )
    .map((change) => propose(context, change));
  if (!(await decide(proposals)) || dry) return { proposals, accepted: false };
  const taken = proposals.filter(({ applies }) => applies);
  const { isLive } = await restoreProposals(
    context,
    taken.filter(({ change }) => change.setAside),
  );
  if (places)
    await takeProposals(
      context,
      places,
      taken.filter(({ change }) => !change.setAside),
    );
  if (isLive) context.log.warn('Restart the sandbox to protect the hooks and files that these name.');
  return { proposals, accepted: true };
}

/** What the guards have set aside in this workspace or for it. A worktree's sandbox guards the main repository too. */
function changesSetAside({ home }: Context, { id, workspace }: SandboxIdentity): PendingChange[] {
  const items = sandboxIds(home).flatMap((other) =>
    itemsAside(sandboxDir(home, other)).filter((item) => other === id || isWithin(workspace, item.path)),
  );
  return restorations(items.sort((a, b) => a.atMs - b.atMs));
}

/** Restores what was set aside. A live sandbox's supervisor does the writing, so that its watch does not set the result aside again. */
async function restoreProposals({ home }: Context, proposals: Proposal[]): Promise<{ isLive: boolean }> {
  const ownerOf = ({ change }: Proposal): string => basename(dirname(dirname(change.setAside?.files[0] ?? '')));
  const all = inOrder(proposals);
  let isLive = false;
  for (const name of new Set(all.map(ownerOf))) {
    const own = all.filter((proposal) => ownerOf(proposal) === name);
    const changes = own.map(({ change, result }) => ({
      path: change.path,
      mode: result?.mode,
      base64: result?.bytes.toString('base64'),
    }));
    if (await callSupervisor(home, name, 'restore', { changes })) isLive = true;
    else for (const { change, result } of own) untrusted.putUserContent('/', change.path.slice(1), result, 'stopped');
    for (const file of own.flatMap(({ change }) => change.setAside?.files ?? [])) removeTree(file);
  }
  return { isLive };
}

/** The caller holds the lock. If this is interrupted, the files that it has written count as accepted. */
async function takeProposals(context: Context, places: Places, proposals: Proposal[]): Promise<void> {
  for (const { change, result } of inOrder(proposals)) {
    const root = [...places.workTrees].filter((it) => isWithin(it, change.path)).sort()[0] ?? '/';
    if (untrusted.fingerprint(result) !== untrusted.fingerprint(change.current))
      untrusted.putUserContent(root, change.path.slice(root.length).replace(/^\//, ''), result, 'stopped');
    await (change.editedFrom && settlePlaces(context.env, places, [change.path]));
  }
  await settlePlaces(
    context.env,
    places,
    proposals.map(({ change }) => change.path),
  );
}

/** Removals first, since a file can take the place of a directory. Throws if a file has changed since it was shown. */
function inOrder(proposals: Proposal[]): Proposal[] {
  const stale = proposals.find(
    ({ change }) => untrusted.fingerprint(untrusted.contentAt(change.path)) !== untrusted.fingerprint(change.current),
  );
  if (stale)
    throw new SandyError(
      'changed_meanwhile',
      `${stale.change.path} has changed meanwhile.`,
      'Run sandy --accept again.',
    );
  return proposals.toSorted((a, b) => Number(!!a.result) - Number(!!b.result));
}
