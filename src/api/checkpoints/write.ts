// What an undo, an apply and a refresh share: a plan, the operator's consent, and a write that can be finished later.
import type { ChangePlan, ChangeResult } from '../../checkpoints/change-types.ts';
import { listed } from '../../checkpoints/conflicts.ts';
import type { History, Planned } from '../../checkpoints/history.ts';
import { pruneIfDue } from '../../checkpoints/prune.ts';
import { unfinishedNotice } from '../../checkpoints/runs.ts';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { commandFor, type SandboxIdentity } from '../../store/identity.ts';
import type { Operation } from '../../store/schemas/checkpoints.ts';
import { openHistory } from './open.ts';
import { synchroniseCopy } from './remote.ts';

export interface Consent {
  dryRun?: boolean;
  /** Changes to protected paths may be written. */
  acceptsProtected?: boolean;
  /** Gets each plan that is made, before anything is asked or written. */
  show?(plan: ChangePlan): void;
  /** Is called with the store unlocked, so that other launches need not wait for a person. Absent for yes. */
  confirm?(plan: ChangePlan): Promise<boolean>;
  signal?: AbortSignal;
}

export interface Writer {
  /** The sandbox that the command names. */
  sandbox: SandboxIdentity;
  operation: Pick<Operation, 'kind' | 'task'>;
  /** The history of what is written. */
  targetOf(named: History): History;
  /** It may be called twice, and must give the same plan if the target has not changed. */
  plan(named: History): Promise<Planned>;
}

export async function carryOut(context: Context, writer: Writer, consent: Consent): Promise<ChangeResult> {
  const { dryRun, confirm, signal } = consent;
  const attempt = (agreed?: ChangePlan): Promise<ChangeResult> =>
    openHistory(
      context,
      writer.sandbox,
      async (named) => {
        const target = writer.targetOf(named);
        const { plan, isNoop, write } = await prepare(writer, named, target);
        if (!agreed) consent.show?.(plan);
        else if (gistOf(agreed) !== gistOf(plan)) throw changedMeanwhile();
        if (dryRun) return { ...plan, outcome: isNoop ? 'nothing' : 'planned' };
        requireConsent(writer, target, plan, consent);
        if (confirm && !agreed && !isNoop) return { ...plan, outcome: 'planned' };
        await write();
        if (writer.operation.kind !== 'undo') await pruneIfDue(target);
        return { ...plan, outcome: isNoop ? 'nothing' : 'written' };
      },
      signal,
    );
  let result = await attempt();
  if (!dryRun && result.outcome === 'planned') {
    const { outcome: _, ...plan } = result;
    result = (await confirm?.(plan)) === true ? await attempt(plan) : { ...plan, outcome: 'declined' };
  }
  // An apply writes to the workspace. The others write to the task, whose pod may be running.
  if (result.outcome === 'written' && writer.operation.kind !== 'apply')
    await synchroniseCopy(context, writer.sandbox, signal);
  return result;
}

async function prepare(
  writer: Writer,
  named: History,
  target: History,
): Promise<{ plan: ChangePlan; isNoop: boolean; write(): Promise<void> }> {
  const { unfinished } = target.timeline;
  const rest = await target.remainder();
  if (unfinished && rest) {
    if (unfinished.kind !== writer.operation.kind || unfinished.task !== writer.operation.task)
      throw new SandyError('conflict', ...unfinishedNotice(target, unfinished));
    const plan = {
      ...(await target.changes(rest.before.tree, rest.target, { adds: true })),
      title: `Finish the interrupted ${unfinished.kind}`,
      protected: [],
      notes: rest.kept.map((path) => `This has changed since, and stays as it is: ${path}`),
    };
    return { plan, isNoop: false, write: () => target.finish(rest.before, rest.target) };
  }
  const planned = await writer.plan(named);
  const isNoop = planned.before.tree.id === planned.target.id;
  const write = async (): Promise<void> => {
    await planned.beforehand?.();
    if (isNoop) await target.moveBases(planned.operation);
    else await target.write(planned);
    await planned.afterwards?.();
  };
  return { plan: planned.plan, isNoop, write };
}

function requireConsent(
  writer: Writer,
  { isLive, sandbox }: History,
  plan: ChangePlan,
  { acceptsProtected }: Consent,
): void {
  if (plan.protected.length === 0) return;
  const paths = listed(plan.protected.map(({ path, reason }) => `${path} ${reason}`));
  if (isLive)
    throw new SandyError(
      'sandbox_busy',
      `The workspace's own sandbox is running, and its guards would remove these changes again:${paths}`,
      `End it first, as with ${commandFor(sandbox)} --stop, or name only the other paths.`,
    );
  if (!acceptsProtected)
    throw new SandyError(
      'approval_required',
      `Programs on the host may run what these paths say, so nothing was changed:${paths}`,
      `${howToRead(writer, plan)}, then add --accept-protected. Or name only the other paths.`,
    );
}

/** A patch has the work tree alone, so it does not show a protected path that only the task's commits change. */
function howToRead({ sandbox, operation }: Writer, plan: ChangePlan): string {
  const isUnseen = plan.protected.some(({ path }) => plan.onlyInGit.includes(path));
  if (operation.kind !== 'apply' || !isUnseen) return 'Read them with --diff';
  return (
    `--diff does not show them all. To read the commits: ${commandFor(sandbox)} --branch && git log -p HEAD..sandy/${sandbox.task}\n` +
    'Read those and --diff'
  );
}

/** What the operator agrees to. A commit that sandy makes has another id each time. */
function gistOf({ files, refs, commits, droppedCommits, protected: guarded }: ChangePlan): string {
  return JSON.stringify([
    files,
    refs.map(({ ref }) => ref),
    commits.map(({ subject }) => subject),
    droppedCommits,
    guarded,
  ]);
}

function changedMeanwhile(): SandyError {
  return new SandyError(
    'changed_meanwhile',
    'Something has changed since that plan was made, so none of it was carried out.',
    'Run the same command again.',
  );
}
