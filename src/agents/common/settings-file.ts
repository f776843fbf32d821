import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { applyEdits, modify } from 'jsonc-parser';
import { readText, replaceFile } from '../../shared/files.ts';
import { asObject, isObject, type JsonObject, prettyJson } from '../../shared/json.ts';
import { parseSettings } from '../settings.ts';

export interface SettingsFormat {
  /** `undefined` for a damaged text. */
  parse(text: string): JsonObject | undefined;
  /** A text that holds `after`, with as much of the old one's comments and order as can stay. */
  rewrite(text: string, before: JsonObject, after: JsonObject): string;
}

export const JSON_SETTINGS: SettingsFormat = {
  parse: parseSettings,
  rewrite: (text, before, after) => (text.trim() ? editJson(text, [], before, after) : prettyJson(after)),
};

/** Changes a settings file of the sandbox's, and returns warnings. A file that needs no change is not written. */
export function updateSettings(
  path: string,
  format: SettingsFormat,
  change: (settings: JsonObject) => JsonObject,
): string[] {
  const text = readText(path) ?? '';
  const before = format.parse(text);
  const warnings = before ? [] : [keepDamaged(path, text)];
  const after = change(before ?? {});
  if (!before || !isSame(before, after)) replaceFile(path, format.rewrite(before ? text : '', before ?? {}, after));
  return warnings;
}

/** Saves a damaged text under a name that is free, and gives the warning. */
export function keepDamaged(path: string, text: string, stem = path): string {
  let keptAs = `${stem}.damaged`;
  for (let count = 2; existsSync(keptAs); count++) keptAs = `${stem}.damaged.${count}`;
  replaceFile(keptAs, text);
  return `${path} in the sandbox is damaged. It is kept as ${keptAs}, and the agent gets a new one.`;
}

/** Merges at every depth. Later layers win. */
export function layered(...layers: JsonObject[]): JsonObject {
  const merged = new Map<string, unknown>();
  for (const [key, value] of layers.flatMap((layer) => Object.entries(layer))) {
    const below = merged.get(key);
    merged.set(key, isTable(value) && isTable(below) ? layered(below, value) : value);
  }
  return Object.fromEntries(merged);
}

/** Parsers differ in the prototypes that they give, which must not count. */
export function isSame(one: unknown, other: unknown): boolean {
  return isDeepStrictEqual(structuredClone(one), structuredClone(other));
}

export function isTable(value: unknown): value is JsonObject {
  return isObject(value) && !(value instanceof Date);
}

function editJson(text: string, path: string[], before: unknown, after: unknown): string {
  if (isSame(before, after)) return text;
  if (!isObject(before) || !isObject(after)) {
    return applyEdits(text, modify(text, path, after, { formattingOptions: { insertSpaces: true, tabSize: 2 } }));
  }
  return Object.keys({ ...before, ...after }).reduce(
    (edited, key) => editJson(edited, [...path, key], asObject(before)[key], after[key]),
    text,
  );
}
