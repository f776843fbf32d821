// Addresses values in settings by keys such as `tools.sandbox` or `agents.*.config_file`.
import { isObject, type JsonObject } from '../../shared/json.ts';

export interface Found {
  parent: JsonObject;
  name: string;
  value: unknown;
}

export function findKey(settings: unknown, key: string): Found[] {
  if (!isObject(settings)) return [];
  const [first = '', ...rest] = key.split('.');
  const names = Object.keys(settings).filter((name) => first === '*' || name === first);
  return names.flatMap((name) =>
    rest.length > 0 ? findKey(settings[name], rest.join('.')) : [{ parent: settings, name, value: settings[name] }],
  );
}

/** Gives what it has removed. */
export function removeKey(settings: JsonObject, key: string): Found[] {
  const found = findKey(settings, key);
  for (const { parent, name } of found) delete parent[name];
  return found;
}

export function setKey(settings: JsonObject, key: string, value: unknown): void {
  const [first = '', ...rest] = key.split('.');
  if (rest.length === 0) settings[first] = value;
  else {
    if (!isObject(settings[first])) settings[first] = {};
    setKey(settings[first] as JsonObject, rest.join('.'), value);
  }
}

export function pick(settings: JsonObject, names: readonly string[]): JsonObject {
  return Object.fromEntries(Object.entries(settings).filter(([name]) => names.includes(name)));
}

/** The value if it is a string, or the strings in it if it is a list. */
export function stringsOf(value: unknown): string[] {
  return [value].flat().filter((item) => typeof item === 'string');
}

/** Replaces each string at any depth, in place. `path` holds the keys that lead to it. `undefined` removes it. */
export function editStrings(
  value: unknown,
  edit: (text: string, path: string[]) => string | undefined,
  path: string[] = [],
): void {
  if (typeof value !== 'object' || value === null) return;
  for (const [name, inner] of Object.entries(value)) {
    const edited = typeof inner === 'string' ? edit(inner, [...path, name]) : inner;
    if (edited === undefined) delete (value as JsonObject)[name];
    else if (edited !== inner) (value as JsonObject)[name] = edited;
    else editStrings(inner, edit, [...path, name]);
  }
}
