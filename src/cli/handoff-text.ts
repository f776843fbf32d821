// A handoff's content, for a person.
import type { ShownHandoff } from '../api/library/handoff-types.ts';
import { describeHandoff, quoteUntrusted } from '../handoff/format/display.ts';
import { readableLines } from './patch-text.ts';

/** All of it is the sender's: the letter, then the patch with its binary content only named. */
export function contentOf({ body, patch }: ShownHandoff): string[] {
  const lines = patch === undefined ? [] : readableLines(Buffer.from(`${patch.replace(/\n$/, '')}\n`));
  return [body, ...(lines.length > 0 ? [lines.map(({ text }) => text).join('\n')] : [])];
}

export function showHandoff(handoff: ShownHandoff): string {
  const [body = '', patch] = contentOf(handoff).map(quoteUntrusted);
  const files = handoff.attachments.map(({ name, path }) => `${name} is at ${path}`).join('\n');
  return [describeHandoff(handoff), body, patch && `Its patch:\n${patch}`, files].filter(Boolean).join('\n\n');
}
