import { parse, stringify, TomlError } from 'smol-toml';
import type { JsonObject } from '../../shared/json.ts';
import { isSame, isTable, type SettingsFormat } from './settings-file.ts';

export const TOML_SETTINGS: SettingsFormat = { parse: parseToml, rewrite };

function parseToml(text: string): JsonObject | undefined {
  try {
    return parse(text.replace(/^\uFEFF/, ''), { integersAsBigInt: 'asNeeded' });
  } catch (error) {
    if (error instanceof TomlError) return undefined;
    throw error;
  }
}

/** The parser drops comments. So new keys go around the old text, if that gives the same settings. */
function rewrite(text: string, before: JsonObject, after: JsonObject): string {
  const added = Object.entries(additions(before, after));
  const part = (tables: boolean): string =>
    stringify(Object.fromEntries(added.filter(([, value]) => isTable(value) === tables)));
  const parts = [part(false), text, part(true)].map((piece) => piece.trim()).filter(Boolean);
  const extended = `${parts.join('\n\n')}\n`;
  return isSame(parseToml(extended), after) ? extended : `${stringify(after).trimEnd()}\n`;
}

function additions(before: JsonObject, after: JsonObject): JsonObject {
  const changed = Object.entries(after).filter(([key, value]) => !isSame(before[key], value));
  return Object.fromEntries(
    changed.map(([key, value]) => {
      const old = before[key];
      return [key, isTable(old) && isTable(value) ? additions(old, value) : value];
    }),
  );
}
