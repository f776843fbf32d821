// Puts a handoff's patch into a new task. The patch is hostile input, so git reads it only inside that task's sandbox.
import { existsSync } from 'node:fs';
import type { MailIntent } from '../handoff/context.ts';
import { PATCH_BASE } from '../handoff/format/attachments.ts';
import { OPERATOR } from '../handoff/format/names.ts';
import { isOutbound } from '../handoff/mail.ts';
import { Mailbox } from '../handoff/mailbox.ts';
import { settle } from '../handoff/settle.ts';
import { viewOf } from '../handoff/view.ts';
import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { printableLines } from '../shared/text.ts';
import { commandFor, identifySandbox } from '../store/identity.ts';
import { sandboxDir } from '../store/layout.ts';
import { BusyError } from '../supervisor/lock.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import { Handoffs } from './handoffs.ts';
import { startSandbox } from './launch.ts';
import type { AppliedPatch } from './library/handoff-types.ts';
import { untilAborted } from './library/operation.ts';
import type { LaunchOptions } from './planning/index.ts';
import { collect, processOn } from './process.ts';
import { erase, planRemoval } from './upkeep/erase.ts';

const MAX_OUTPUT_BYTES = 16 << 20;
/** Writes the tree of all files, and `HEAD`, to the file `$1` of the git directory. With no repository it does nothing. */
const RECORD_BASE = `dir=$(git rev-parse --absolute-git-dir) || exit; export GIT_INDEX_FILE="$dir/$1.index"; cp -p "$dir/index" "$GIT_INDEX_FILE"
git -c core.splitIndex=false add --all . && { git write-tree; git rev-parse -q --verify HEAD; } >"$dir/$1"; rm -f "$GIT_INDEX_FILE"`;
const STAND_IN = ['-c', 'user.name=sandy', '-c', 'user.email=sandy@localhost'];

/** `launchFor` gives the options for a launch of that task with no agent. If the patch does not go in, no task is left. */
export async function applyPatch(
  context: Context,
  request: { id: string; task?: string },
  launchFor: (end: { workspace: string; task: string }) => LaunchOptions,
  signal: AbortSignal,
): Promise<AppliedPatch> {
  const { handoffs, intent } = new Handoffs(context).find(request.id);
  const { id, mail } = intent;
  const claim = requireReceived(intent);
  const patch = handoffs.ledger.attachments(intent).find(({ kind }) => kind === 'patch');
  if (!patch)
    throw new SandyError(
      'not_found',
      `Handoff ${id} has no patch.`,
      'Its sender adds one with --patch. A file from --attach is only stored, whatever it holds.',
    );
  const task = request.task ?? `${mail.topic.replaceAll('.', '-').slice(0, 31)}-${id.slice(0, 8)}`;
  const sandbox = identifySandbox(mail.to.workspace, task);
  const exists = (): boolean => existsSync(sandboxDir(context.home, sandbox.id));
  if (exists())
    throw new SandyError(
      'conflict',
      `${sandbox.workspace} has a task named ${task} already, and a patch goes only into a new one.`,
      'Give another name with --task NAME.',
    );
  try {
    const supervisor = await startSandbox(context, launchFor({ workspace: sandbox.workspace, task }), signal);
    const form = await untilAborted(signal, applyInside(supervisor, patch.content, misfitAdvice(intent))).finally(() =>
      supervisor.stop(),
    );
    // With this copy in its inbox, the task's agent can read the letter and answer it.
    const mailbox = new Mailbox(context.home, sandbox.id);
    mailbox.create();
    mailbox.store(intent, claim, handoffs.ledger);
    settle(handoffs, id, () => ({ type: 'applied', task }));
    return { workspace: sandbox.workspace, task, form };
  } catch (error) {
    if (exists() && !(error instanceof BusyError)) await erase(context, planRemoval(context, sandbox.id));
    throw error;
  }
}

function requireReceived(intent: MailIntent): NonNullable<MailIntent['claimed']> {
  const { id, mail, claimed, stored, refused } = intent;
  const refusal = (cause: string, fix: string): SandyError =>
    new SandyError('handoff_closed', `Handoff ${id} ${cause}`, fix);
  if (isOutbound(intent)) throw refusal(`is for ${mail.to.host}.`, 'Run the same command on that machine.');
  if (mail.to.sandbox === OPERATOR)
    throw refusal(
      'is an answer to you, and has no receiving workspace.',
      `For its patch: sandy --handoffs --show ${id}`,
    );
  if (claimed && stored && refused?.reason !== 'rejected') return claimed;
  throw refusal(`is not in its receiver's inbox. ${viewOf(intent).detail}`, `See sandy --handoffs --show ${id}`);
}

function misfitAdvice({ mail: { from, to } }: MailIntent): string {
  const isOwnTask = from.task !== undefined && !from.host && from.workspace === to.workspace;
  return isOwnTask
    ? `A task's patch can include uncommitted work that it copied from the workspace. To merge only its own work, run in ${to.workspace}: ${commandFor(from)} --apply`
    : 'Bring the workspace to where the sender started, or approve the handoff and let its agent work the patch in.';
}

async function applyInside(supervisor: Supervisor, patch: Buffer, advice: string): Promise<AppliedPatch['form']> {
  const run = async (argv: string[], input?: Buffer): ReturnType<typeof collect> =>
    collect(processOn(await supervisor.run({ run: { argv } })), { input, maxOutputBytes: MAX_OUTPUT_BYTES });
  const succeeds = async (args: string[], input?: Buffer): Promise<boolean> =>
    (await run(['git', ...args], input)).status === 0;
  // The patch's paths start from the workspace, which may lie below the top of its repository.
  const prefix = (await run(['git', 'rev-parse', '--show-prefix'])).stdout.replace(/\n$/, '');
  const options = ['--whitespace=nowarn', ...(prefix ? [`--directory=${prefix}`] : [])];
  const am = [...((await succeeds(['var', 'GIT_COMMITTER_IDENT'])) ? [] : STAND_IN), 'am'];
  const apply = async (): Promise<AppliedPatch['form']> => {
    const fits = (...more: string[]): Promise<boolean> => succeeds(['apply', '--check', ...more, ...options], patch);
    // As when the sender is this very workspace, whose work the task has copied.
    if (!(await fits()) && (await fits('--reverse'))) return 'present';
    // This takes a repository, and no uncommitted work in the way.
    if (await succeeds([...am, '--3way', '--keep', '--keep-cr', '--no-scissors', '--no-gpg-sign', ...options], patch))
      return 'commits';
    await succeeds([...am, '--abort']);
    const { status, stderr } = await run(['git', 'apply', ...options], patch);
    if (status === 0) return 'changes';
    throw new SandyError(
      'conflict',
      `The patch does not fit the workspace as it is now, so no task was made. git says:\n${printableLines(stderr.trim().slice(-1500))}`,
      advice,
    );
  };
  const form = await apply();
  await run(['sh', '-c', RECORD_BASE, 'sh', PATCH_BASE]);
  return form;
}
