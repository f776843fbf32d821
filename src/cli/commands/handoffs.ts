import { type HandoffContext, type MailIntent, openHandoffs } from '../../handoff/context.ts';
import { approve, findMail, reject } from '../../handoff/decide.ts';
import { describeHandoff, handoffTable, quoteUntrusted } from '../../handoff/format/display.ts';
import { splitFrontMatter } from '../../handoff/format/letter.ts';
import type { HandoffView } from '../../handoff/format/mailbox.ts';
import { isWaiting, readAllMail, readMail } from '../../handoff/mail.ts';
import { settleAll } from '../../handoff/settle.ts';
import { operatorView } from '../../handoff/view.ts';
import { type Context, physicalPath } from '../../host/context.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { expandTilde } from '../../shared/paths.ts';
import { printableLines } from '../../shared/text.ts';
import { poll, within } from '../../shared/waiting.ts';
import { callSupervisor } from '../../supervisor/control/socket.ts';
import { NUDGE_REQUEST } from '../../supervisor/services/handoff.ts';
import { locateWorkspace } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';

interface Outcome {
  handoffs: (HandoffView & { body?: string })[];
  /** For stdout, without `--json`. */
  text?: string;
  /** For stderr, without `--json`. */
  remark?: string;
}

const ACTIONS = { '--show': showOne, '--approve': approveOne, '--reject': rejectOne };
/** How long an approval lingers to say what became of it. The supervisor carries on either way. */
const OUTCOME_WAIT = { timeoutMs: 3000, everyMs: 25 };

/** Exits 1 when a damaged handoff had to be left out. */
export async function run(context: Context, { flags }: Invocation): Promise<number> {
  const [action, ...others] = Object.entries(ACTIONS).filter(([name]) => flags.has(name));
  if (others.length > 0)
    throw new SandyError('invalid_argument', '--show, --approve and --reject do not go together.', 'Give one of them.');
  const faults = new Set<string>();
  const office = openAsOperator(context, faults);
  if (office) settleAll(office);

  let outcome: Outcome;
  if (action) {
    const found = findMail(office, flags.get(action[0]) ?? '');
    outcome = await action[1](found.office, found.intent);
  } else {
    outcome = listAll(context, office, flags.get('--workspace'));
  }

  const json = flags.has('--json');
  const text = json ? JSON.stringify({ schema_version: 1, handoffs: outcome.handoffs }, null, 2) : outcome.text;
  // JSON leaves some control characters raw; their escapes mean the same to a parser.
  if (text) process.stdout.write(`${json ? printableLines(text) : text}\n`);
  if (outcome.remark && !json) context.log.info(outcome.remark);
  for (const fault of faults) context.log.warn(fault);
  return faults.size > 0 && !action ? 1 : 0;
}

export function openAsOperator({ home }: Context, faults: Set<string>): HandoffContext | undefined {
  const report = (error: unknown): void => {
    faults.add(error instanceof SandyError ? `${error.message}\n${error.fix}` : errorMessage(error));
  };
  return openHandoffs({ sandyHome: home, actor: 'operator', report });
}

function listAll(context: Context, office: HandoffContext | undefined, given: string | undefined): Outcome {
  const path = given === undefined ? undefined : physicalPath(expandTilde(given, context.userHome));
  const mail = (office ? readAllMail(office, office.ledger.ids()) : []).filter(
    ({ mail: { from, to } }) => path === undefined || from.workspace === path || to.workspace === path,
  );
  if (mail.length === 0) {
    // A deleted workspace may still have a history, but a mistyped one should not pass for an empty one.
    if (given !== undefined) locateWorkspace(context, given);
    return { handoffs: [], remark: 'No handoffs. Two workspaces can exchange them after: sandy --pair DIR' };
  }
  const handoffs = mail.map((intent) => operatorView(context.home, intent));
  const undecided = mail.some((intent) => isWaiting(intent) && !intent.approved);
  const remark = undecided ? 'Read one with sandy --handoffs --show ID, then --approve ID or --reject ID.' : undefined;
  return { handoffs, text: handoffTable(handoffs), remark };
}

function showOne(office: HandoffContext, intent: MailIntent): Outcome {
  const view = operatorView(office.sandyHome, intent);
  const body = splitFrontMatter(office.ledger.body(intent).toString())?.body ?? '';
  return { handoffs: [{ ...view, body }], text: `${describeHandoff(view)}\n\n${quoteUntrusted(body)}` };
}

async function approveOne(office: HandoffContext, { id, mail }: MailIntent): Promise<Outcome> {
  const { intent, recorded } = approve(office, id);
  const current = (): MailIntent => readMail(office, id) ?? intent;
  const nudge = callSupervisor(office.sandyHome, mail.to.sandbox, NUDGE_REQUEST).catch((error) => {
    // A supervisor with handoff off does not know the request. The reason below says so.
    if (!(error instanceof SandyError)) throw error;
  });
  if (intent.stored && (await within(OUTCOME_WAIT.timeoutMs, nudge))) {
    const reason = (): string | null => operatorView(office.sandyHome, current()).reason;
    await poll(
      OUTCOME_WAIT,
      () => current().attempted || !['notice_pending', 'notice_unknown'].includes(reason() ?? ''),
    );
  }
  const latest = current();
  const view = operatorView(office.sandyHome, latest);
  const underWay = recorded && latest.fenced && !latest.attempted;
  const state = underWay ? 'The notice is on its way.' : (view.detail ?? `A turn was started in ${view.to}.`);
  return { handoffs: [view], remark: `${recorded ? `Approved ${id}.` : `${id} was already approved.`} ${state}` };
}

function rejectOne(office: HandoffContext, { id }: MailIntent): Outcome {
  const { intent, recorded } = reject(office, id);
  const view = operatorView(office.sandyHome, intent);
  const remark = recorded ? `Rejected ${id}. The sender has been told.` : `${id} had already ended. ${view.detail}`;
  return { handoffs: [view], remark };
}
