export const KINDS = ['handoff', 'handback'] as const;
export type Kind = (typeof KINDS)[number];

/** Stands for the workspace and the sandbox of a sender who is the operator. No path and no sandbox has this name. */
export const OPERATOR = 'operator';

export const MAX_LETTER_BYTES = 256 * 1024;
/** A handoff is hop 1 and its handback hop 2. Hops beyond a pair's limit are stored, but start no turn. */
export const DEFAULT_MAX_HOPS = 2;
export const TOPIC_RULE = 'a topic is 1 to 64 of a-z, 0-9, ".", "_" and "-", and starts with a letter or a digit';

const UUID = '[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}';
const ID = new RegExp(`^${UUID}$`);
const LETTER_NAME = /^(handoff|handback)_([a-z0-9][a-z0-9._-]{0,63})\.md$/;
const TICKET_NAME = new RegExp(`^(send|pack|hand|ack)-(${UUID})-(.*)$`, 's');

export function isId(text: string): boolean {
  return ID.test(text);
}

export function letterName(kind: Kind, topic: string): string {
  return `${kind}_${topic}.md`;
}

export function parseLetterName(name: string): { kind: Kind; topic: string } | undefined {
  const [, kind, topic] = LETTER_NAME.exec(name) ?? [];
  return topic === undefined ? undefined : { kind: kind as Kind, topic };
}

/** A finished outbox entry. Its token keeps two sends apart, and lets the host recognise one that it already took. */
export interface Ticket {
  /** The host renames a hand-written file to `hand` once it is complete. The rest are the helper's: `pack` is a parcel. */
  type: 'send' | 'pack' | 'hand' | 'ack';
  token: string;
  /** The letter's file name, or the id that an `ack` is for. */
  subject: string;
}

export function ticketName({ type, token, subject }: Ticket): string {
  // Valid subjects pass unchanged; the rest only have to fit in a file name, and stay invalid.
  return `${type}-${token}-${subject.replace(/[^\w.-]/g, '?').slice(0, 120)}`;
}

export function parseTicketName(name: string): Ticket | undefined {
  const [, type, token, subject] = TICKET_NAME.exec(name) ?? [];
  return token === undefined || subject === undefined ? undefined : { type: type as Ticket['type'], token, subject };
}
