import { type ParseError, parse } from 'jsonc-parser';
import { isObject, type JsonObject, parseObject } from '../shared/json.ts';

/** JSON as people edit it, with comments and trailing commas. No text is no settings; damage gives `undefined`. */
export function parseSettings(text: string | undefined): JsonObject | undefined {
  if (!text?.trim()) return {};
  const plain = parseObject(text);
  if (plain) return plain;
  const errors: ParseError[] = [];
  const value: unknown = parse(text.replace(/^\uFEFF/, ''), errors, { allowTrailingComma: true });
  return errors.length === 0 && isObject(value) ? value : undefined;
}
