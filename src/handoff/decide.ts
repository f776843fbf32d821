// The operator's approval and rejection of mail. None of this is reachable from inside a sandbox.

import { SandyError } from '../shared/errors.ts';
import { printable } from '../shared/text.ts';
import type { HandoffContext, MailIntent } from './context.ts';
import { OPERATOR } from './format/names.ts';
import { isOpen } from './ledger/intent.ts';
import { isOutbound, isOverHops, isWithheld, readMail } from './mail.ts';
import { type Settled, settle } from './settle.ts';
import { viewOf } from './view.ts';

const SEE_LIST = 'Run sandy --handoffs to see the ids.';

/** Finds mail by its id, or by a prefix that no other id has. */
export function findMail(
  handoffs: HandoffContext | undefined,
  prefix: string,
): { handoffs: HandoffContext; intent: MailIntent } {
  const ids = prefix === '' ? [] : (handoffs?.ledger.ids(prefix.toLowerCase()) ?? []);
  if (ids.length > 1) {
    throw new SandyError(
      'invalid_argument',
      `${ids.length} handoffs have an id that starts with ${prefix}`,
      'Give more of the id.',
    );
  }
  const intent = handoffs && ids[0] !== undefined ? readMail(handoffs, ids[0]) : undefined;
  if (!handoffs || !intent) throw new SandyError('not_found', `No handoff has the id "${printable(prefix)}"`, SEE_LIST);
  return { handoffs, intent };
}

/** Lets the mail into the inbox, and the receiver's supervisor start one turn. Approving again records nothing. */
export function approve(handoffs: HandoffContext, id: string): Settled {
  const settled = settle(handoffs, id, (intent) => {
    requireOurs(intent, isOutbound(intent));
    const isDue = isWithheld(intent) || (isOpen(intent) && !intent.approved && !isOverHops(intent));
    return isDue ? { type: 'approved' } : undefined;
  });
  const { intent } = settled;
  if (intent.refused || intent.quarantined || (isOverHops(intent) && !settled.recorded)) {
    throw new SandyError(
      'handoff_closed',
      `Handoff ${id} cannot start a turn. ${viewOf(intent).detail}`,
      `Read it with sandy --handoffs --show ${id}, and prompt the agent yourself if you want it done.`,
    );
  }
  return settled;
}

/** Takes the mail out of the receiver's inbox and tells the sender. An approval that is still unused goes with it. */
export function reject(handoffs: HandoffContext, id: string): Settled {
  const settled = settle(handoffs, id, (intent) => {
    requireOurs(intent, intent.dispatched !== undefined);
    return isOpen(intent) ? { type: 'refused', reason: 'rejected' } : undefined;
  });
  if (settled.intent.fenced) {
    throw new SandyError(
      'handoff_closed',
      `Handoff ${id} can no longer be rejected: its notice has been sent`,
      'Tell the receiving agent to drop it. sandy --unpair DIR stops further mail.',
    );
  }
  return settled;
}

function requireOurs({ id, mail: { to } }: MailIntent, isElsewhere: boolean): void {
  if (isElsewhere)
    throw new SandyError(
      'handoff_closed',
      `Handoff ${id} is for ${to.host}, whose operator decides on it.`,
      'Run the same command on that machine.',
    );
  if (to.sandbox === OPERATOR)
    throw new SandyError(
      'handoff_closed',
      `Handoff ${id} is an answer to you, and starts no turn.`,
      `Read it with sandy --handoffs --show ${id}`,
    );
}
