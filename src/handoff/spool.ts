// The last step of admitting mail, from a sandbox here or from another machine.
import { sha256 } from '../shared/hash.ts';
import type { Mail } from '../store/schemas/ledger.ts';
import type { HandoffContext, MailIntent } from './context.ts';
import { addressOf } from './format/address.ts';
import type { Attachment } from './format/attachments.ts';
import { formatLetter, type Letter } from './format/letter.ts';
import { Refusal } from './format/refusal.ts';
import { Indexes } from './indexes.ts';
import { isExpired, readAllMail } from './mail.ts';
import { readPresence } from './presence.ts';
import { advance, whileUnsettled } from './settle.ts';

/** A letter and its attachments that have passed the checks of form and the secret scan. */
export type Checked = Letter & { attachments: Attachment[] };

/** What the host alone decides. */
export type Routing = Pick<Mail, 'from' | 'to' | 'hop' | 'maxHops' | 'delayMs'>;

/** Refuses what has expired or is a duplicate. `count` may refuse too, and otherwise books it against a quota. */
export function spool(
  handoffs: HandoffContext,
  id: string,
  letter: Checked,
  routing: Routing,
  count: (mail: Mail) => void,
): MailIntent {
  const { kind, topic, inReplyTo, action, expiresAt, attachments } = letter;
  if (isExpired(expiresAt, handoffs.clock()))
    throw new Refusal('expired', 'It has already expired. Give a later expiry, or none.');
  const [from, to] = [addressOf(routing.from), addressOf(routing.to)];
  const attached = attachments.map(({ content, ...rest }) => ({
    ...rest,
    bytes: content.length,
    sha256: sha256(content),
  }));
  const digest = sha256(JSON.stringify([from, to, kind, topic, inReplyTo, letter.body, ...attached]));
  const indexes = new Indexes(handoffs);
  refuseDuplicate(handoffs, id, indexes.lastWithDigest(digest));

  const body = Buffer.from(formatLetter({ ...letter, to }, { from, hop: routing.hop }));
  const mail: Mail = {
    ...{ kind, topic, inReplyTo, action, expiresAt, ...routing, bytes: body.length, digest },
    ...(attached.length > 0 && { attachments: attached }),
  };
  const generation = readPresence(handoffs.sandyHome, routing.to.sandbox)?.generation ?? null;
  const binding = { route: 'sandbox', target: to, generation, bodySha256: sha256(body) };
  count(mail);
  return whileUnsettled(handoffs, id, () => {
    indexes.addDigest(id, mail);
    handoffs.ledger.prepare(id, { binding, mail }, body, attachments);
    return advance(handoffs, id, () => undefined).intent;
  });
}

function refuseDuplicate(handoffs: HandoffContext, id: string, earlierId: string | undefined): void {
  const [earlier] = readAllMail(handoffs, earlierId === undefined || earlierId === id ? [] : [earlierId]);
  // Mail that lapsed through nobody's decision on it may be sent again.
  if (earlier === undefined || (earlier.refused && earlier.refused.reason !== 'rejected')) return;
  throw new Refusal('duplicate', `The same text already went to this peer. See sandy-handoff status ${earlier.id}.`);
}
