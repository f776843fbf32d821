// Controls, line separators and the bidi marks that can make one string display as another.
// biome-ignore lint/suspicious/noControlCharactersInRegex: naming their class would load Unicode's tables at each start
const UNSAFE = /[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Untrusted text as one line that is safe on a terminal. */
export function printable(text: string): string {
  return text.replace(UNSAFE, escaped);
}

/** Like `printable`, but line feeds stay. */
export function printableLines(text: string): string {
  return text.split('\n').map(printable).join('\n');
}

/** A word that a person can paste into a shell. For messages only: sandy itself runs argv arrays. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

export function commaList(text: string): string[] {
  return text
    .split(',')
    .map((item) => item.trim())
    .filter((item) => item !== '');
}

/** UTC to the second, the form that every stored marker uses. */
export function utcSeconds(date: Date): string {
  return `${date.toISOString().slice(0, 19)}Z`;
}

/** Masks the password of each URL in a text. Its host stays readable. */
export function withoutPasswords(text: string): string {
  return text.replace(/(:\/\/[\w.%+~-]*:)[\w.%+~=!$*-]+@/g, '$1********@');
}

export function byteOrder(one: string, other: string): number {
  return Buffer.compare(Buffer.from(one), Buffer.from(other));
}

/** A limit in bytes, in the largest unit that gives a whole number: `256 KiB`. */
export function limitText(bytes: number): string {
  const power = [3, 2, 1].find((it) => bytes >= 1024 ** it && bytes % 1024 ** it === 0) ?? 0;
  return `${(bytes / 1024 ** power).toLocaleString('en-US')} ${['bytes', 'KiB', 'MiB', 'GiB'][power]}`;
}
