export const MAX_BODY_CHARACTERS = 1_000_000;

export function characters(text: string): number {
  return text.length - (text.match(/[\ud800-\udbff]/g)?.length ?? 0);
}

/** `undefined` unless the bytes are UTF-8. */
export function decode(bytes: Buffer | undefined): string | undefined {
  const text = bytes?.toString();
  return text !== undefined && bytes?.equals(Buffer.from(text)) ? text : undefined;
}
