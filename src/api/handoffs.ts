// The operator's side of handoff between sandboxes.

import { existsSync } from 'node:fs';
import type { HandoffContext, MailIntent } from '../handoff/context.ts';
import { openHandoffs } from '../handoff/context.ts';
import { approve, findMail, reject } from '../handoff/decide.ts';
import { splitFrontMatter } from '../handoff/format/letter.ts';
import type { HandoffView } from '../handoff/format/mailbox.ts';
import { isWaiting, readAllMail, readMail } from '../handoff/mail.ts';
import type { PairState } from '../handoff/pairs.ts';
import { recordPair } from '../handoff/pairs.ts';
import { settleAll } from '../handoff/settle.ts';
import { operatorView } from '../handoff/view.ts';
import type { Context } from '../host/context.ts';
import { userPath } from '../host/context.ts';
import { errorMessage, SandyError } from '../shared/errors.ts';
import { poll, within } from '../shared/waiting.ts';
import { callSupervisor } from '../supervisor/control/client.ts';
import { locateWorkspace } from '../workspace/identity.ts';

/** How long an approval lingers to say what became of it. The supervisor carries on either way. */
const OUTCOME_WAIT = { timeoutMs: 3000, everyMs: 25 };

export interface Decision {
  handoff: HandoffView;
  /** False when it had been decided before, and nothing changed. */
  recorded: boolean;
  /** The notice has been sent to the agent, and its outcome is not known yet. */
  noticeUnderWay?: boolean;
}

/** One look at the handoffs. Opening it brings their states up to date. */
export class Handoffs {
  /** A sentence for each damaged handoff that had to be left out. */
  readonly faults = new Set<string>();
  private readonly context: Context;
  private readonly opened: HandoffContext | undefined;

  constructor(context: Context) {
    const report = (error: unknown): void => {
      this.faults.add(error instanceof SandyError ? `${error.message}\n${error.fix}` : errorMessage(error));
    };
    this.context = context;
    this.opened = openHandoffs({ sandyHome: context.home, actor: 'operator', report });
    if (this.opened) settleAll(this.opened);
  }

  /** Oldest first: all, or those from or to one workspace. `undecided` counts those that wait for an approval. */
  list(workspace?: string): { handoffs: HandoffView[]; undecided: number } {
    const { context, opened } = this;
    const path = workspace === undefined ? undefined : userPath(context, workspace);
    const mail = (opened ? readAllMail(opened, opened.ledger.ids()) : []).filter(
      ({ mail: { from, to } }) => path === undefined || from.workspace === path || to.workspace === path,
    );
    // A deleted workspace may still have a history, but a mistyped one should not pass for an empty one.
    if (mail.length === 0 && workspace !== undefined) locateWorkspace(context, workspace);
    return {
      handoffs: mail.map((intent) => this.view(intent)),
      undecided: mail.filter((intent) => isWaiting(intent) && !intent.approved).length,
    };
  }

  /** Those for this sandbox that wait for an approval, oldest first. */
  undecided(sandbox: string): HandoffView[] {
    const { opened } = this;
    return (opened ? readAllMail(opened, opened.ledger.ids()) : [])
      .filter((intent) => intent.mail.to.sandbox === sandbox && isWaiting(intent) && !intent.approved)
      .map((intent) => this.view(intent));
  }

  /** Here and below, `prefix` is an id or enough of its start to tell it from the others. */
  show(prefix: string): HandoffView & { body: string } {
    const { handoffs, intent } = findMail(this.opened, prefix);
    return { ...this.view(intent), body: splitFrontMatter(handoffs.ledger.body(intent).toString())?.body ?? '' };
  }

  async approve(prefix: string): Promise<Decision> {
    const {
      handoffs,
      intent: { id, mail },
    } = findMail(this.opened, prefix);
    const { intent, recorded } = approve(handoffs, id);
    const current = (): MailIntent => readMail(handoffs, id) ?? intent;
    const nudge = callSupervisor(this.context.home, mail.to.sandbox, 'handoff-nudge', {}).catch((error) => {
      // A supervisor with handoff off does not know the request. The handoff's `reason` then says so.
      if (!(error instanceof SandyError)) throw error;
    });
    if (intent.stored && (await within(OUTCOME_WAIT.timeoutMs, nudge))) {
      const isUnsettled = (): boolean =>
        ['notice_pending', 'notice_unknown'].includes(this.view(current()).reason ?? '');
      await poll(OUTCOME_WAIT, () => current().attempted || !isUnsettled());
    }
    const latest = current();
    return {
      handoff: this.view(latest),
      recorded,
      noticeUnderWay: Boolean(recorded && latest.fenced && !latest.attempted),
    };
  }

  reject(prefix: string): Decision {
    const found = findMail(this.opened, prefix);
    const { intent, recorded } = reject(found.handoffs, found.intent.id);
    return { handoff: this.view(intent), recorded };
  }

  private view(intent: MailIntent): HandoffView {
    return operatorView(this.context.home, intent);
  }
}

/** Lets two workspaces exchange handoffs from their next launches on. Gives their physical paths. */
export function pairWorkspaces(context: Context, one: string | undefined, other: string): [string, string] {
  return record(context, locateWorkspace(context, one).path, locateWorkspace(context, other).path, 'paired');
}

/** Stops all handoffs between them at once, and cancels what waits. `other` need not exist any more. */
export function unpairWorkspaces(context: Context, one: string | undefined, other: string): [string, string] {
  const [here, there] = record(context, locateWorkspace(context, one).path, userPath(context, other), 'unpaired');
  if (!existsSync(there))
    context.log.warn(`${there} does not exist. Check the path, unless you removed that workspace.`);
  for (const fault of new Handoffs(context).faults) context.log.warn(fault);
  return [here, there];
}

function record({ home }: Context, here: string, there: string, state: PairState): [string, string] {
  if (here === there)
    throw new SandyError(
      'invalid_argument',
      `${here} is on both ends.`,
      'Run this in one workspace, and name the other.',
    );
  recordPair(home, here, there, state);
  return [here, there];
}
