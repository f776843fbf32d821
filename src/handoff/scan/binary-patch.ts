// The binary files in a git patch. Each hunk is a zlib stream in base 85, so a search of the text sees nothing of it.

export interface BinaryHunk {
  /** It inflates to a delta against the other version, and not to the file itself. */
  isDelta: boolean;
  deflated: Buffer;
  /** Where it starts in the text. */
  index: number;
}

const DIGITS = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~';
/** A line's first letter says how many bytes it holds. */
const LENGTHS = DIGITS.slice(10, 62);

/** It also finds those of a patch that is quoted, indented or itself added by a patch. */
export function* binaryHunks(text: string): Generator<BinaryHunk> {
  if (!text.includes('GIT binary patch')) return;
  const decoded = Buffer.alloc(text.length);
  const nextLine = /([^\r\n]*)\r?(?:\n|$)/y;
  let end = 0;
  for (const { 0: heading, 1: margin = '', 2: kind, index } of text.matchAll(
    /^([ \t>|+-]{0,40})(literal|delta) \d.*\r?\n/gm,
  )) {
    const start = end;
    nextLine.lastIndex = index + heading.length;
    for (let length = 1; length > 0; end += length)
      length = decodeRow(nextLine.exec(text)?.[1]?.slice(margin.length) ?? '', decoded.subarray(end));
    if (end > start) yield { isDelta: kind === 'delta', deflated: decoded.subarray(start, end), index };
  }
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

/** Gives how many bytes it has written. None for a line that is no such row. */
function decodeRow(row: string, into: Buffer): number {
  const length = row === '' ? 0 : LENGTHS.indexOf(row.charAt(0)) + 1;
  const groups = Math.ceil(length / 4);
  if (row.length !== 1 + groups * 5) return 0;
  for (let group = 0; group < groups; group++) {
    let value = 0;
    for (let place = 1; place <= 5; place++) value = value * 85 + DIGITS.indexOf(row.charAt(group * 5 + place));
    into.writeUInt32BE(value >>> 0, group * 4);
  }
  return length;
}
