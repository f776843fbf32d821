// The operator's side of handoff between sandboxes.

import type { HandoffContext, MailIntent } from '../handoff/context.ts';
import { openHandoffs } from '../handoff/context.ts';
import { approve, findMail, reject } from '../handoff/decide.ts';
import type { End } from '../handoff/format/address.ts';
import { splitFrontMatter } from '../handoff/format/letter.ts';
import type { HandoffView } from '../handoff/format/mailbox.ts';
import { Indexes } from '../handoff/indexes.ts';
import { isWaiting, readAllMail, readMail } from '../handoff/mail.ts';
import { settleAll } from '../handoff/settle.ts';
import { threadOf } from '../handoff/thread.ts';
import { operatorView } from '../handoff/view.ts';
import type { Context } from '../host/context.ts';
import { userPath } from '../host/context.ts';
import { errorMessage, SandyError } from '../shared/errors.ts';
import { poll, within } from '../shared/waiting.ts';
import { callSupervisor } from '../supervisor/control/client.ts';
import { locateWorkspace } from '../workspace/identity.ts';
import type { ShownHandoff } from './library/handoff-types.ts';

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
    const isHere = (end: End): boolean => end.workspace === path && end.host === undefined;
    const mail = (opened ? readAllMail(opened, opened.ledger.ids()) : []).filter(
      ({ mail: { from, to } }) => path === undefined || isHere(from) || isHere(to),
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
    return (opened ? readAllMail(opened, new Indexes(opened).waiting(sandbox)) : [])
      .filter((intent) => isWaiting(intent) && !intent.approved)
      .map((intent) => this.view(intent));
  }

  /** Here and below, `prefix` is an id or enough of its start to tell it from the others. */
  find(prefix: string): ReturnType<typeof findMail> {
    return findMail(this.opened, prefix);
  }

  show(prefix: string): ShownHandoff {
    const { handoffs, intent } = this.find(prefix);
    return this.withContent(handoffs, intent);
  }

  /** The whole exchange that it belongs to, oldest first. */
  thread(prefix: string): ShownHandoff[] {
    const { handoffs, intent } = this.find(prefix);
    return threadOf(handoffs, intent).map((one) =>
      one.compacted ? { ...this.view(one), attachments: [], body: '' } : this.withContent(handoffs, one),
    );
  }

  async approve(prefix: string): Promise<Decision> {
    const { handoffs, intent: found } = this.find(prefix);
    const { id, mail } = found;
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
    const found = this.find(prefix);
    const { intent, recorded } = reject(found.handoffs, found.intent.id);
    return { handoff: this.view(intent), recorded };
  }

  private withContent({ ledger }: HandoffContext, intent: MailIntent): ShownHandoff {
    const view = this.view(intent);
    const patch = ledger.attachments(intent).find(({ kind }) => kind === 'patch');
    return {
      ...view,
      attachments: view.attachments.map((one) => ({ ...one, path: ledger.attachmentPath(intent.id, one.name) })),
      body: splitFrontMatter(ledger.body(intent).toString())?.body ?? '',
      ...(patch && { patch: patch.content.toString() }),
    };
  }

  private view(intent: MailIntent): HandoffView {
    return operatorView(this.context.home, intent);
  }
}
