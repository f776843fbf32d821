import { Handoffs } from '../../api/handoffs.ts';
import { describeHandoff, handoffTable, quoteUntrusted } from '../../handoff/format/display.ts';
import type { HandoffView } from '../../handoff/format/mailbox.ts';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { printableLines } from '../../shared/text.ts';
import type { Invocation } from '../flags.ts';

interface Outcome {
  handoffs: (HandoffView & { body?: string })[];
  /** For stdout, without `--json`. */
  text?: string;
  /** For stderr, without `--json`. */
  remark?: string;
}

const ACTIONS = { '--show': showOne, '--approve': approveOne, '--reject': rejectOne };

/** Exits 1 when a damaged handoff had to be left out. */
export async function run(context: Context, { flags }: Invocation): Promise<number> {
  const [action, ...others] = Object.entries(ACTIONS).filter(([name]) => flags.has(name));
  if (others.length > 0)
    throw new SandyError('invalid_argument', '--show, --approve and --reject do not go together.', 'Give one of them.');
  const handoffs = new Handoffs(context);
  const { faults } = handoffs;
  const outcome = action
    ? await action[1](handoffs, flags.get(action[0]) ?? '')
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
  return { handoffs: [handoff], text: `${describeHandoff(handoff)}\n\n${quoteUntrusted(handoff.body)}` };
}

async function approveOne(handoffs: Handoffs, prefix: string): Promise<Outcome> {
  const { handoff, recorded, noticeUnderWay } = await handoffs.approve(prefix);
  const { id, detail, to } = handoff;
  const state = noticeUnderWay ? 'The notice is on its way.' : (detail ?? `A turn was started in ${to}.`);
  return { handoffs: [handoff], remark: `${recorded ? `Approved ${id}.` : `${id} was already approved.`} ${state}` };
}

function rejectOne(handoffs: Handoffs, prefix: string): Outcome {
  const { handoff, recorded } = handoffs.reject(prefix);
  const { id, detail } = handoff;
  return {
    handoffs: [handoff],
    remark: recorded ? `Rejected ${id}. The sender has been told.` : `${id} had already ended. ${detail}`,
  };
}
