import { existsSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { changesSetAside, type Proposal, propose, restoreProposals, takeProposals } from '../../api/accept.ts';
import { type Context, physicalPath } from '../../host/context.ts';
import {
  lapsedHoldWarnings,
  type Places,
  pendingChanges,
  savedPlaces,
  settlePlaces,
  statusLetter,
} from '../../protection/pending.ts';
import { SandyError } from '../../shared/errors.ts';
import { isWithin } from '../../shared/paths.ts';
import { printable, printableLines } from '../../shared/text.ts';
import { identifySandbox } from '../../store/identity.ts';
import { lockDir, runDir, sandboxDir } from '../../store/layout.ts';
import { lockHolder } from '../../store/lock.ts';
import { lockWorkspace, recoverCrashedRun } from '../../supervisor/lock.ts';
import { locateWorkspace, type Workspace } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';
import { confirmPlan } from '../prompt.ts';

/** `--accept [PATH…]`. */
export async function run(context: Context, invocation: Invocation): Promise<number> {
  const workspace = locateWorkspace(context, invocation.flags.get('--workspace') ?? nearestWorkspace(context));
  const places = (): Places => savedPlaces(sandboxDir(context.home, workspace.name), workspace.path);
  if (invocation.flags.has('--dry-run')) return review(context, invocation, workspace, places());
  if (isRunning(context, workspace)) {
    // What was set aside can be restored at once. The rest waits.
    if (changesSetAside(context, workspace).length > 0) return review(context, invocation, workspace, undefined);
    throw new SandyError(
      'sandbox_busy',
      `A sandbox is running in ${workspace.path}, and replacing a protected file would end its protection.`,
      'End the sandbox first. To look now, add --dry-run.',
    );
  }
  await recoverCrashedRun(context, workspace);
  const lock = await lockWorkspace(context, workspace);
  try {
    for (const text of lapsedHoldWarnings(context.env, places())) context.log.warn(text);
    await settlePlaces(context.env, places());
    return await review(context, invocation, workspace, places());
  } finally {
    lock.release();
  }
}

function isRunning(context: Context, workspace: Workspace): boolean {
  return lockHolder(lockDir(context.home, workspace.name))?.alive === true;
}

/** As git finds its repository: the current folder, or the nearest one above it that has a sandbox. */
function nearestWorkspace(context: Context): string | undefined {
  for (let folder = locateWorkspace(context, undefined).path; folder !== '/'; folder = dirname(folder))
    if (existsSync(sandboxDir(context.home, identifySandbox(folder).id))) return folder;
  return undefined;
}

async function review(
  context: Context,
  invocation: Invocation,
  workspace: Workspace,
  places: Places | undefined,
): Promise<number> {
  const mayRun = invocation.flags.has('--dry-run') && existsSync(runDir(context.home, workspace.name));
  const aside = changesSetAside(context, workspace);
  const held = places ? pendingChanges(context.env, places, mayRun ? 'running' : 'stopped') : [];
  const pending = [...aside, ...held.filter(({ path }) => !aside.some((it) => it.path === path))];
  const tops = invocation.rest.map((given) => {
    const typed = resolve(invocation.flags.has('--workspace') ? workspace.path : '.', given);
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
  const title = ({ change }: Proposal): string => `${statusLetter(change)} ${relative(workspace.path, change.path)}`;
  for (const proposal of proposals) {
    const patch = printableLines(proposal.patch.replaceAll('\t', '    ').replaceAll('\r\n', '\n'));
    const remark = proposal.remark ? `${printable(proposal.remark)}\n` : '';
    process.stdout.write(`=== ${printable(title(proposal))}\n${remark}${patch}\n`);
  }
  const taken = proposals.filter(({ applies }) => applies);
  const plan = {
    heading: 'Programs on the host may run what these files say. To accept:',
    items: taken.map(title),
    nothing: proposals.length > 0 ? 'sandy can take none of these.' : 'No change to a protected file waits.',
  };
  if (await confirmPlan(context, invocation, plan)) {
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
    process.stdout.write(`Accepted ${taken.length} ${taken.length === 1 ? 'change' : 'changes'}.\n`);
  }
  return taken.length === proposals.length || invocation.flags.has('--dry-run') ? 0 : 1;
}
