import { parseTree } from 'jsonc-parser';
import { type JsonObject, parseObject } from '../../shared/json.ts';

/** For each key, whether a value is right. */
export type Shape = Record<string, (value: unknown) => boolean>;

/** A flat object with exactly these keys, each once, and with integers written plainly. Else `undefined`. */
export function parseStrictly(text: string | undefined, shape: Shape): JsonObject | undefined {
  const value = parseObject(text);
  if (!value || text === undefined) return undefined;
  const keys = Object.keys(shape);
  // JSON.parse has hidden a repeated key, and the difference between 1 and 1.0.
  const written = parseTree(text)?.children?.map((property) => property.children?.[1]) ?? [];
  const isPlain = written.every(
    (node) => node?.type !== 'number' || /^\d+$/.test(text.slice(node.offset, node.offset + node.length)),
  );
  const fits =
    written.length === keys.length && keys.every((key) => Object.hasOwn(value, key) && shape[key]?.(value[key]));
  return isPlain && fits ? value : undefined;
}
