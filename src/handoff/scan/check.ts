// What all mail must pass, from an outbox or from another machine.
import { isUtf8 } from 'node:buffer';
import { printable } from '../../shared/text.ts';
import type { Parcel } from '../format/attachments.ts';
import { parseLetter, splitFrontMatter } from '../format/letter.ts';
import { MAX_LETTER_BYTES, parseLetterName, TOPIC_RULE } from '../format/names.ts';
import { fileAt } from '../format/patch.ts';
import { Refusal } from '../format/refusal.ts';
import type { Checked } from '../spool.ts';
import { holdsSecret, refuseSecrets } from './secrets.ts';
import { Unpacker, type Where } from './unpack.ts';

/** `secrets` are the real values of the sender's credentials. */
export function checkParcel(
  fileName: string,
  { letter: bytes, attachments }: Parcel,
  secrets: readonly string[],
): Checked {
  const name = checkName(fileName);
  const text = bytes.toString('utf8');
  const header = text.slice(0, text.length - (splitFrontMatter(text)?.body.length ?? text.length));
  if (bytes.length - Buffer.byteLength(header) > MAX_LETTER_BYTES) throw letterTooLarge();
  if (!isUtf8(bytes)) throw new Refusal('not_utf8', 'It is not UTF-8 text. Convert it, or send it with --attach.');

  const letter = parseLetter(text, name);
  refuseSecrets(letter.body, (line) => `Line ${line} of the body`, secrets);
  refuseSecrets(`${fileName} ${header}`, () => 'The name or the front matter', secrets);
  refuseSecrets(attachments.map((one) => one.name).join(' '), () => "An attachment's name", secrets);

  const unpacker = new Unpacker();
  const scanPacked = (content: Buffer, what: Where): void => {
    for (const [inner, from] of unpacker.contentsOf(content, what))
      refuseSecrets(textOf(inner), () => `Compressed content of ${from()}`, secrets);
  };
  // A binary patch may have been pasted in.
  scanPacked(Buffer.from(letter.body), () => 'the body');
  for (const { name: attached, kind, content } of attachments) {
    const inPatch = (patch: string, index = 0): string | undefined => {
      const file = kind === 'patch' ? fileAt(patch, index) : undefined;
      return file && !holdsSecret(file, secrets) ? `${printable(file)} in the patch` : undefined;
    };
    const plain = textOf(content);
    refuseSecrets(plain, (line, index) => inPatch(plain, index) ?? `Line ${line} of ${attached}`, secrets);
    scanPacked(content, (index) => inPatch(content.toString('latin1'), index) ?? attached);
  }
  return { ...letter, attachments };
}

/** With its NULs taken out, UTF-16 reads as any other text. */
function textOf(content: Buffer): string {
  if (!content.includes(0)) return content.toString();
  const kept = Buffer.alloc(content.length);
  let length = 0;
  for (let at = 0; at < content.length; at++) if (content[at]) kept[length++] = content[at] as number;
  return kept.toString('utf8', 0, length);
}

export function checkName(fileName: string): NonNullable<ReturnType<typeof parseLetterName>> {
  const name = parseLetterName(fileName);
  if (name) return name;
  throw new Refusal('bad_name', `Bad name: it must be handoff_TOPIC.md or handback_TOPIC.md, where ${TOPIC_RULE}.`);
}

export function letterTooLarge(): Refusal {
  return new Refusal(
    'too_large',
    `It is over ${MAX_LETTER_BYTES / 1024} KiB. Send only what the reader needs, or send the rest with --attach.`,
  );
}
