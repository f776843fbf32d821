// A file's name is bytes, and need not be UTF-8. In a string, each byte of such a name above 127 stands as a lone
// surrogate from U+DC80, as in Python's "surrogateescape".
import { isUtf8 } from 'node:buffer';

const ESCAPED_BYTE = /([\udc80-\udcff])/u;
const ESCAPE_BASE = 0xdc00;

export function decodeName(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return String.fromCharCode(...[...bytes].map((byte) => (byte < 128 ? byte : ESCAPE_BASE + byte)));
}

/** The bytes of a name, or of a path made of names. */
export function encodeName(name: string): Buffer {
  if (!ESCAPED_BYTE.test(name)) return Buffer.from(name);
  const parts = name.split(ESCAPED_BYTE);
  return Buffer.concat(
    parts.map((it, index) => Buffer.from(index % 2 ? [it.charCodeAt(0) - ESCAPE_BASE] : Buffer.from(it))),
  );
}

/** What to hand to `node:fs`. A string is quicker, where it can say the same. */
export function systemPath(path: string): string | Buffer {
  return ESCAPED_BYTE.test(path) ? encodeName(path) : path;
}

/** The inverse of `encodeName`. Each name is decoded by itself, so that a path has one spelling. */
export function decodePath(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return bytes
    .toString('latin1')
    .split('/')
    .map((name) => decodeName(Buffer.from(name, 'latin1')))
    .join('/');
}
