import { type ParseError, parse, printParseErrorCode } from 'jsonc-parser';
import { isObject, type JsonObject, parseObject } from '../shared/json.ts';

/** JSON as people edit it, with comments and trailing commas. No text is no settings; damage gives `undefined`. */
export function parseSettings(text: string | undefined): JsonObject | undefined {
  const { settings, errors } = parseLeniently(text);
  return errors.length === 0 ? settings : undefined;
}

/** For a text whose only damage is missing commas, which leave no doubt about what was meant. */
function repairSettings(text: string | undefined): JsonObject | undefined {
  const { settings, errors } = parseLeniently(text);
  return errors.every(({ error }) => printParseErrorCode(error) === 'CommaExpected') ? settings : undefined;
}

function parseLeniently(text: string | undefined): { settings: JsonObject | undefined; errors: ParseError[] } {
  const errors: ParseError[] = [];
  if (!text?.trim()) return { settings: {}, errors };
  const value: unknown = parseObject(text) ?? parse(text.replace(/^\uFEFF/, ''), errors, { allowTrailingComma: true });
  return { settings: isObject(value) ? value : undefined, errors };
}

/** One of the host's files, with a warning if it is damaged. The file itself is never changed. */
export function readHostSettings(text: string | undefined, name: string): { settings?: JsonObject; warning?: string } {
  const settings = parseSettings(text);
  if (settings) return { settings };
  const repaired = repairSettings(text);
  return repaired
    ? { settings: repaired, warning: `${name} lacks a comma. The sandbox gets a repaired copy.` }
    : { warning: `${name} is not valid JSON, so the sandbox does without it and without any rules in it.` };
}
