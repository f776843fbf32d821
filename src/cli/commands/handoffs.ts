import { Handoffs } from '../../api/handoffs.ts';
import { dialledPairs, exchangeWith } from '../../api/pairs.ts';
import { parseAddress } from '../../handoff/format/address.ts';
import { handoffTable } from '../../handoff/format/display.ts';
import type { HandoffView } from '../../handoff/format/mailbox.ts';
import { OPERATOR } from '../../handoff/format/names.ts';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { printableLines, shellWord } from '../../shared/text.ts';
import type { Invocation } from '../flags.ts';
import { showHandoff } from '../handoff-text.ts';
import { catchSignals } from '../signals.ts';

interface Outcome {
  handoffs: HandoffView[];
  /** For stdout, without `--json`. */
  text?: string;
  /** For stderr, without `--json`. */
  remark?: string;
}

type Action = (
  handoffs: Handoffs,
  prefix: string,
  context: Context,
  invocation: Invocation,
) => Outcome | Promise<Outcome>;

const ACTIONS: Record<string, Action> = {
  '--show': showOne,
  '--thread': showThread,
  '--approve': approveOne,
  '--reject': rejectOne,
  '--apply': applyOne,
};

const FORMS = {
  commits: 'has the patch, as commits',
  changes: 'has the patch as uncommitted changes, since git could not make its commits there',
  present: "is a plain copy, since the workspace has all of the patch's changes already",
};

/** Exits 1 when a damaged handoff had to be left out. */
export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  const [action, ...others] = Object.entries(ACTIONS).filter(([name]) => flags.has(name));
  if (others.length > 0)
    throw new SandyError(
      'invalid_argument',
      `${action?.[0]} and ${others[0]?.[0]} do not go together.`,
      'Give one of them.',
    );
  if (flags.has('--task') && !flags.has('--apply'))
    throw new SandyError(
      'invalid_argument',
      'With --handoffs, --task names the new task of --apply ID.',
      'Leave it out.',
    );
  const pairs = action || flags.has('--offline') ? [] : dialledPairs(context);
  if (pairs.length > 0)
    for (const problem of await exchangeWith(context, pairs, catchSignals())) context.log.warn(problem);
  const handoffs = new Handoffs(context);
  const { faults } = handoffs;
  const outcome = action
    ? await action[1](handoffs, flags.get(action[0]) ?? '', context, invocation)
    : listAll(handoffs, flags.get('--workspace'));
  const json = flags.has('--json');
  const text = json ? JSON.stringify({ schema_version: 1, handoffs: outcome.handoffs }, null, 2) : outcome.text;
  // JSON leaves some control characters raw; their escapes mean the same to a parser.
  if (text) process.stdout.write(`${json ? printableLines(text) : text}\n`);
  if (outcome.remark && !json) context.log.info(outcome.remark);
  for (const fault of faults) context.log.warn(fault);
  return faults.size > 0 && !action ? 1 : 0;
}

function listAll(all: Handoffs, workspace: string | undefined): Outcome {
  const { handoffs, undecided } = all.list(workspace);
  if (handoffs.length === 0)
    return { handoffs, remark: 'No handoffs. Two workspaces can exchange them after: sandy --pair DIR' };
  const remark =
    undecided > 0 ? 'Read one with sandy --handoffs --show ID, then --approve ID or --reject ID.' : undefined;
  return { handoffs, text: handoffTable(handoffs), remark };
}

function showOne(handoffs: Handoffs, prefix: string): Outcome {
  const handoff = handoffs.show(prefix);
  const isHere = handoff.stored_at !== null && handoff.to !== OPERATOR && !parseAddress(handoff.to).host;
  const remark =
    handoff.patch && isHere
      ? `To try its patch in a new task: sandy --handoffs --apply ${handoff.id.slice(0, 8)}`
      : undefined;
  return { handoffs: [handoff], text: showHandoff(handoff), remark };
}

function showThread(all: Handoffs, prefix: string): Outcome {
  const handoffs = all.thread(prefix);
  const titled = handoffs.map((one, index) => `=== ${index + 1} of ${handoffs.length} ===\n${showHandoff(one)}`);
  return { handoffs, text: titled.join('\n\n') };
}

async function applyOne(handoffs: Handoffs, id: string, context: Context, { flags }: Invocation): Promise<Outcome> {
  const [{ applyPatch }, { launchOptions }] = await Promise.all([
    import('../../api/handoff-patch.ts'),
    import('../launch-options.ts'),
  ]);
  const { workspace, task, form } = await applyPatch(
    context,
    { id, task: flags.get('--task') },
    (end) => {
      const own = new Map(Object.entries({ '--workspace': end.workspace, '--task': end.task, '--exec': '' }));
      return launchOptions(context, { flags: own, rest: [], exec: ['true'] });
    },
    catchSignals(),
  );
  const command = `sandy ${context.cwd === workspace ? '' : `--workspace ${shellWord(workspace)} `}--task ${task}`;
  const remark = [
    `The new task ${task} ${FORMS[form]}. The workspace is unchanged.`,
    form === 'present' ? `To read the patch: sandy --handoffs --show ${id}` : `To read it: ${command} --diff`,
    `To have an agent test it and answer: ${command}`,
  ];
  return { handoffs: [handoffs.show(id)], text: task, remark: remark.join('\n') };
}

async function approveOne(handoffs: Handoffs, prefix: string): Promise<Outcome> {
  const { handoff, recorded, noticeUnderWay } = await handoffs.approve(prefix);
  const { id, detail, to } = handoff;
  const state = noticeUnderWay
    ? 'The notice is on its way.'
    : (detail?.replace(/^Approved\. /, '') ?? `A turn was started in ${to}.`);
  return { handoffs: [handoff], remark: `${recorded ? `Approved ${id}.` : `${id} was already approved.`} ${state}` };
}

function rejectOne(handoffs: Handoffs, prefix: string): Outcome {
  const { handoff, recorded } = handoffs.reject(prefix);
  const { id, detail, from } = handoff;
  const told = parseAddress(from).host ? 'is told when the two machines next meet' : 'has been told';
  return {
    handoffs: [handoff],
    remark: recorded ? `Rejected ${id}. The sender ${told}.` : `${id} had already ended. ${detail}`,
  };
}
