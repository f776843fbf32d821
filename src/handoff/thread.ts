import type { HandoffContext, MailIntent } from './context.ts';
import { readAllMail } from './mail.ts';

/** The first letter of the exchange, and all that follows from it. Oldest first. */
export function threadOf(handoffs: HandoffContext, intent: MailIntent): MailIntent[] {
  const all = readAllMail(handoffs, handoffs.ledger.ids());
  const byId = new Map(all.map((one) => [one.id, one]));
  // Each answer is one hop further, so this ends. It stops early at a letter that has been archived.
  const rootOf = (one: MailIntent): string => {
    const question = byId.get(one.mail.inReplyTo ?? '');
    return question && question.mail.hop < one.mail.hop ? rootOf(question) : (one.mail.inReplyTo ?? one.id);
  };
  const root = rootOf(intent);
  return all.filter((one) => rootOf(one) === root);
}
