// Puts a handoff's patch into a new task. The patch is hostile input, so git reads it only inside that task's sandbox.
import { existsSync } from 'node:fs';
import type { MailIntent } from '../handoff/context.ts';
import { OPERATOR } from '../handoff/format/names.ts';
import { isOutbound } from '../handoff/mail.ts';
import { Mailbox } from '../handoff/mailbox.ts';
import { settle } from '../handoff/settle.ts';
import { viewOf } from '../handoff/view.ts';
import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { printableLines } from '../shared/text.ts';
import { identifySandbox } from '../store/identity.ts';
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
      'Its sender adds one with sandy-handoff send --patch.',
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
    const committed = await untilAborted(signal, applyInside(supervisor, patch.content)).finally(() =>
      supervisor.stop(),
    );
    // With this copy in its inbox, the task's agent can read the letter and answer it.
    const mailbox = new Mailbox(context.home, sandbox.id);
    mailbox.create();
    mailbox.store(intent, claim, handoffs.ledger);
    settle(handoffs, id, () => ({ type: 'applied', task }));
    return { workspace: sandbox.workspace, task, committed };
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

/** True when it went in as commits. That takes a repository, and no uncommitted work in the way. */
async function applyInside(supervisor: Supervisor, patch: Buffer): Promise<boolean> {
  const git = async (args: string[], input?: Buffer): ReturnType<typeof collect> =>
    collect(processOn(await supervisor.run({ run: { argv: ['git', ...args] } })), {
      input,
      maxOutputBytes: MAX_OUTPUT_BYTES,
    });
  // The patch's paths start from the workspace, which may lie below the top of its repository.
  const prefix = (await git(['rev-parse', '--show-prefix'])).stdout.replace(/\n$/, '');
  const options = ['--whitespace=nowarn', ...(prefix ? [`--directory=${prefix}`] : [])];
  const identity = (await git(['var', 'GIT_COMMITTER_IDENT'])).status === 0 ? [] : STAND_IN;
  if ((await git([...identity, 'am', '--3way', '--keep-cr', '--no-gpg-sign', ...options], patch)).status === 0)
    return true;
  await git([...identity, 'am', '--abort']);
  const { status, stderr } = await git(['apply', ...options], patch);
  if (status === 0) return false;
  throw new SandyError(
    'conflict',
    `The patch does not fit the workspace as it is now, so no task was made. git says:\n${printableLines(stderr.trim().slice(-1500))}`,
    'Bring the workspace to where the sender started, or approve the handoff and let its agent work the patch in.',
  );
}
