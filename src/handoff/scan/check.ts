// What all mail must pass, from an outbox or from another machine.
import { isUtf8 } from 'node:buffer';
import type { Parcel } from '../format/attachments.ts';
import { parseLetter, splitFrontMatter } from '../format/letter.ts';
import { MAX_LETTER_BYTES, parseLetterName, TOPIC_RULE } from '../format/names.ts';
import { Refusal } from '../format/refusal.ts';
import type { Checked } from '../spool.ts';
import { refuseSecrets } from './secrets.ts';
import { Unpacker } from './unpack.ts';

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
  const scan = (content: Buffer, where: (line: number) => string): void =>
    // With its NULs taken out, UTF-16 reads as any other text.
    refuseSecrets(content.toString().replaceAll('\0', ''), where, secrets);
  const scanPacked = (content: Buffer, what: string): void => {
    for (const inner of unpacker.contentsOf(content, what)) scan(inner, () => `Compressed content in ${what}`);
  };
  // A binary patch may have been pasted in.
  scanPacked(Buffer.from(letter.body), 'the body');
  for (const { name: what, content } of attachments) {
    scan(content, (line) => `Line ${line} of ${what}`);
    scanPacked(content, what);
  }
  return { ...letter, attachments };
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
