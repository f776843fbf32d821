// The binary files in a git patch. Each hunk is a zlib stream in base 85, so a search of the text sees nothing of it.

export interface BinaryHunk {
  /** It inflates to a delta against the other version, and not to the file itself. */
  isDelta: boolean;
  deflated: Buffer;
  /** The patch's line that starts it. */
  line: number;
}

const DIGITS = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~';
/** A line's first letter says how many bytes it holds. */
const LENGTHS = DIGITS.slice(10, 62);

/** It also finds those of a patch that is quoted, indented or itself added by a patch. */
export function binaryHunks(text: string): BinaryHunk[] {
  if (!text.includes('GIT binary patch')) return [];
  const lines = text.split(/\r?\n/);
  const hunks: BinaryHunk[] = [];
  for (let at = 0; at < lines.length; ) {
    const [, margin, kind] = /^([ \t>|+-]{0,40})(literal|delta) \d/.exec(lines[at++] ?? '') ?? [];
    if (margin === undefined) continue;
    const line = at;
    const rows: Buffer[] = [];
    const rowAt = (index: number): Buffer | undefined => decodeRow(lines[index]?.slice(margin.length) ?? '');
    for (let row = rowAt(at); row; row = rowAt(++at)) rows.push(row);
    if (rows.length > 0) hunks.push({ isDelta: kind === 'delta', deflated: Buffer.concat(rows), line });
  }
  return hunks;
}

/** The bytes that a delta brings, in order. All else in it says what to copy from the other version. */
export function insertedBy(delta: Buffer): Buffer {
  const inserted = Buffer.alloc(delta.length);
  let [at, length] = [0, 0];
  // It opens with the sizes of both versions, seven bits to a byte.
  for (let sizes = 0; sizes < 2 && at < delta.length; ) if (delta.readUInt8(at++) < 0x80) sizes++;
  while (at < delta.length) {
    const command = delta.readUInt8(at++);
    if (command < 0x80) length += delta.copy(inserted, length, at, Math.min(delta.length, at + command));
    at += command < 0x80 ? command : (command & 0x7f).toString(2).replaceAll('0', '').length;
  }
  return inserted.subarray(0, length);
}

function decodeRow(row: string): Buffer | undefined {
  const length = row === '' ? 0 : LENGTHS.indexOf(row.charAt(0)) + 1;
  const groups = Math.ceil(length / 4);
  if (length === 0 || row.length !== 1 + groups * 5) return undefined;
  const bytes = Buffer.alloc(groups * 4);
  for (let group = 0; group < groups; group++) {
    let value = 0;
    for (let place = 1; place <= 5; place++) value = value * 85 + DIGITS.indexOf(row.charAt(group * 5 + place));
    bytes.writeUInt32BE(value >>> 0, group * 4);
  }
  return bytes.subarray(0, length);
}
