// Files that travel with a letter, and the one JSON text that holds both on the way.
import { isObject, parseEnvelope } from '../../shared/json.ts';
import { MAX_FRONT_MATTER_BYTES } from './letter.ts';
import { MAX_LETTER_BYTES } from './names.ts';
import { Refusal } from './refusal.ts';

export const MAX_ATTACHMENTS = 16;
/** For all of one letter's together. */
export const MAX_ATTACHED_BYTES = 8 << 20;
export const MAX_PARCEL_BYTES = 2 * (MAX_ATTACHED_BYTES + MAX_LETTER_BYTES + MAX_FRONT_MATTER_BYTES);
export const PATCH_NAME = 'changes.patch';
/** In the git directory of a task that was made from a patch. It lets the task's own patch leave out what was there before. */
export const PATCH_BASE = 'sandy-patch-base';
export const ATTACHMENT_KINDS = ['file', 'patch'] as const;

export interface Attachment {
  name: string;
  kind: (typeof ATTACHMENT_KINDS)[number];
  content: Buffer;
}

/** A letter's file, not yet checked, with its attachments. */
export interface Parcel {
  letter: Buffer;
  attachments: Attachment[];
}

/** The name becomes a file's on the host, and is shown to the receiver outside any quote. */
export function isAttachmentName(name: string): boolean {
  return /^\w[\w.+-]{0,99}$/.test(name);
}

/** The nearest name that `isAttachmentName` takes. */
export function attachmentNameFor(fileName: string): string {
  return fileName
    .slice(-100)
    .replace(/[^\w.+-]/g, '_')
    .replace(/^\W/, '_');
}

export function packParcel({ letter, attachments }: Parcel): string {
  return JSON.stringify({
    letter: letter.toString('base64'),
    attachments: attachments.map(({ name, kind, content }) => ({ name, kind, content: content.toString('base64') })),
  });
}

export function unpackParcel(text: string): Parcel {
  const { letter, attachments } = parseEnvelope(text) ?? {};
  const malformed = (): Refusal =>
    new Refusal('bad_attachment', 'It is malformed. sandy-handoff send packs it for you.');
  if (typeof letter !== 'string' || !Array.isArray(attachments)) throw malformed();
  const unpacked = attachments.slice(0, MAX_ATTACHMENTS + 1).map((one): Attachment => {
    const kind = ATTACHMENT_KINDS.find((known) => isObject(one) && known === one.kind);
    if (!kind || typeof one.name !== 'string' || typeof one.content !== 'string') throw malformed();
    return { name: one.name, kind, content: Buffer.from(one.content, 'base64') };
  });
  checkAttachments(unpacked);
  return { letter: Buffer.from(letter, 'base64'), attachments: unpacked };
}

/** Their number, size and names. What they hold is for the host's scan. */
export function checkAttachments(attachments: readonly Attachment[]): void {
  if (attachments.length > MAX_ATTACHMENTS)
    throw new Refusal('too_large', `It has more than ${MAX_ATTACHMENTS} attachments. Send fewer, or send a patch.`);
  if (attachments.reduce((sum, { content }) => sum + content.length, 0) > MAX_ATTACHED_BYTES)
    throw new Refusal(
      'too_large',
      `Its attachments are over ${MAX_ATTACHED_BYTES >> 20} MiB together. Send only what the reader needs.`,
    );
  if (!attachments.every(({ name, kind }) => isAttachmentName(name) && (kind === 'file' || name === PATCH_NAME)))
    throw new Refusal('bad_attachment', 'The name of an attachment is up to 100 of letters, digits and "_.+-".');
  // The receiver's disk may ignore case.
  if (new Set(attachments.map(({ name }) => name.toLowerCase())).size < attachments.length)
    throw new Refusal('bad_attachment', 'Two attachments have the same name. Rename one.');
}
