export type JsonObject = Record<string, unknown>;

const HARMLESS_LENGTH = 256 << 10;
const MAX_DEPTH = 500;
const MAX_ENVELOPE_VALUES = 1000;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The value if it is an object, else an empty one. */
export function asObject(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

/** `undefined` unless the text is one JSON object. A long one must also have a sane depth. */
export function parseObject(text: string | undefined): JsonObject | undefined {
  return parseWithin(text ?? '', Number.POSITIVE_INFINITY);
}

/** For a message from an untrusted sender, which may rightly be long only because of its strings. */
export function parseEnvelope(text: string | undefined): JsonObject | undefined {
  return parseWithin(text ?? '', MAX_ENVELOPE_VALUES);
}

function parseWithin(text: string, maxValues: number): JsonObject | undefined {
  if (text.length > HARMLESS_LENGTH && !isModest(text, maxValues)) return undefined;
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** JSON.parse takes 30 bytes of memory for each byte of `{},{},` and 100 for each of `[[[`, so this counts first. */
function isModest(text: string, maxValues: number): boolean {
  let [values, depth, isInString] = [0, 0, false];
  for (let at = 0; at < text.length && values <= maxValues && depth <= MAX_DEPTH; at++) {
    const character = text[at];
    if (character === '"') isInString = !isInString;
    else if (isInString) at += character === '\\' ? 1 : 0;
    else if (character === '[' || character === '{') depth++;
    else if (character === ']' || character === '}') depth--;
    else if (character === ',') values++;
  }
  return values <= maxValues && depth <= MAX_DEPTH;
}

export function prettyJson(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
