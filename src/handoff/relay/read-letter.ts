import { errorCode } from '../../shared/errors.ts';
import * as untrusted from '../../untrusted/index.ts';
import { MAX_PARCEL_BYTES, unpackParcel } from '../format/attachments.ts';
import { MAX_FRONT_MATTER_BYTES } from '../format/letter.ts';
import { MAX_LETTER_BYTES, type Ticket, ticketName } from '../format/names.ts';
import { Refusal } from '../format/refusal.ts';
import { checkName, checkParcel, letterTooLarge } from '../scan/check.ts';
import type { Checked } from '../spool.ts';

/** The helper's own front matter does not count against the sender. */
const MAX_BYTES = {
  hand: MAX_LETTER_BYTES,
  send: MAX_LETTER_BYTES + MAX_FRONT_MATTER_BYTES,
  pack: MAX_PARCEL_BYTES,
  ack: 0,
};

/** Reads an outbox file once and checks those bytes. `undefined` when the agent took it back. */
export function readLetter(outbox: string, ticket: Ticket, secrets: readonly string[]): Checked | undefined {
  checkName(ticket.subject);
  const bytes = readTicketFile(outbox, ticket);
  if (bytes === undefined) return undefined;
  const parcel = ticket.type === 'pack' ? unpackParcel(bytes.toString()) : { letter: bytes, attachments: [] };
  return checkParcel(ticket.subject, parcel, secrets);
}

function readTicketFile(outbox: string, ticket: Ticket): Buffer | undefined {
  try {
    return untrusted.readFile(outbox, ticketName(ticket), MAX_BYTES[ticket.type]);
  } catch (error) {
    if (error instanceof untrusted.UntrustedPathError && error.problem === 'too-large') throw letterTooLarge();
    if (!(error instanceof untrusted.UntrustedPathError) && errorCode(error) !== 'EACCES') throw error;
    throw new Refusal(
      'not_regular_file',
      'It is not a regular, readable file. Write the text itself, not a link to it.',
    );
  }
}
