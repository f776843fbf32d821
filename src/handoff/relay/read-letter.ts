import { isUtf8 } from 'node:buffer';
import { errorCode } from '../../shared/errors.ts';
import * as untrusted from '../../untrusted/index.ts';
import { type Letter, MAX_FRONT_MATTER_BYTES, parseLetter, splitFrontMatter } from '../format/letter.ts';
import { MAX_LETTER_BYTES, parseLetterName, type Ticket, TOPIC_RULE, ticketName } from '../format/names.ts';
import { Refusal } from '../format/refusal.ts';
import { refuseSecrets } from './secrets.ts';

/** Reads an outbox file once and checks those bytes. `undefined` when the agent took it back. */
export function readLetter(outbox: string, ticket: Ticket, secrets: readonly string[]): Letter | undefined {
  const name = parseLetterName(ticket.subject);
  if (name === undefined) {
    throw new Refusal('bad_name', `Bad name: it must be handoff_TOPIC.md or handback_TOPIC.md, where ${TOPIC_RULE}.`);
  }
  // The helper's own front matter does not count against the sender.
  const bytes = readTicketFile(
    outbox,
    ticket,
    MAX_LETTER_BYTES + (ticket.type === 'send' ? MAX_FRONT_MATTER_BYTES : 0),
  );
  if (bytes === undefined) return undefined;
  const text = bytes.toString('utf8');
  const header = text.slice(0, text.length - (splitFrontMatter(text)?.body.length ?? text.length));
  if (bytes.length - Buffer.byteLength(header) > MAX_LETTER_BYTES) throw tooLarge();
  if (!isUtf8(bytes)) throw new Refusal('not_utf8', 'It is not UTF-8 text. Convert it, or describe the data in words.');

  const letter = parseLetter(text, name);
  refuseSecrets(letter.body, 'body', secrets);
  refuseSecrets(`${ticket.subject} ${header}`, 'heading', secrets);
  return letter;
}

function readTicketFile(outbox: string, ticket: Ticket, maxBytes: number): Buffer | undefined {
  try {
    return untrusted.readFile(outbox, ticketName(ticket), maxBytes);
  } catch (error) {
    if (error instanceof untrusted.UntrustedPathError && error.problem === 'too-large') throw tooLarge();
    if (!(error instanceof untrusted.UntrustedPathError) && errorCode(error) !== 'EACCES') throw error;
    throw new Refusal(
      'not_regular_file',
      'It is not a regular, readable file. Write the text itself, not a link to it.',
    );
  }
}

function tooLarge(): Refusal {
  return new Refusal('too_large', `It is over ${MAX_LETTER_BYTES / 1024} KiB. Send only what the reader needs.`);
}
