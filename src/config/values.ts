import { isAbsolute } from 'node:path';
import { BASE_URL_FORM, isBaseUrl } from '../shared/base-url.ts';
import { expandTilde } from '../shared/paths.ts';
import { commaList } from '../shared/text.ts';

/** How the text of a setting becomes a value. */
export interface ValueType<T> {
  /** The type's name in `--print-schema`. */
  name: 'string' | 'secret' | 'path' | 'bool' | 'int' | 'enum' | 'agent_combo';
  /** Completes "expected …" in a message. */
  expects: string;
  choices?: readonly string[];
  pattern?: string;
  /** `undefined` when the text is not valid. */
  parse(text: string, userHome: string): T | undefined;
  /** What is wrong with a text that is not valid, where `expects` would not tell. */
  explain?(text: string, userHome: string): string | undefined;
}

export const text: ValueType<string> = { name: 'string', expects: 'text', parse: (value) => value };

export const secret: ValueType<string> = {
  name: 'secret',
  expects: 'a key on one line',
  parse: (value) => (/\p{Cc}/u.test(value.trim()) ? undefined : value.trim()),
};

export const secretLines: ValueType<string> = { name: 'secret', expects: 'text', parse: (value) => value };

export const bool: ValueType<boolean> = {
  name: 'bool',
  expects: '1 or 0 (or true/false, yes/no, on/off)',
  parse(value) {
    if (/^(1|true|yes|on)$/i.test(value)) return true;
    return /^(0|false|no|off)$/i.test(value) ? false : undefined;
  },
};

export const path: ValueType<string> = {
  name: 'path',
  expects: 'a path that starts with / or ~/',
  parse(value, userHome) {
    const expanded = expandTilde(value, userHome);
    return isAbsolute(expanded) ? expanded : undefined;
  },
};

export const url: ValueType<string> = {
  name: 'string',
  expects: BASE_URL_FORM,
  parse: (value) => (isBaseUrl(value) ? value : undefined),
};

export const cpus: ValueType<number> = {
  name: 'int',
  expects: 'a number of cores, such as 2 or 1.5',
  parse: (value) => (/^\d*\.?\d+$/.test(value) && Number(value) >= 0.01 ? Number(value) : undefined),
};

/** In bytes. */
export function size(leastMiB: number): ValueType<number> {
  return {
    name: 'string',
    expects: `a size of at least ${leastMiB}m, such as 8g or 512m`,
    parse(value) {
      const [, amount, unit = ''] = /^(\d*\.?\d+) ?([kmgt]?)i?b?$/.exec(value.toLowerCase()) ?? [];
      const bytes = Math.floor(Number(amount) * 1024 ** (unit ? 'kmgt'.indexOf(unit) + 1 : 0));
      return bytes >= leastMiB * 1024 ** 2 ? bytes : undefined;
    },
  };
}

export const memory = size(64);

export const words: ValueType<string[]> = {
  name: 'string',
  expects: 'words separated by spaces',
  parse: (value) => value.split(/\s+/).filter((word) => word !== ''),
};

export function int(min: number, max: number): ValueType<number> {
  return {
    name: 'int',
    expects: `a whole number from ${min} to ${max}`,
    parse: (value) => (/^\d+$/.test(value) && Number(value) >= min && Number(value) <= max ? Number(value) : undefined),
  };
}

export function oneOf<const T extends string>(...choices: T[]): ValueType<T> {
  return {
    name: 'enum',
    expects: `one of ${choices.join(', ')}`,
    choices,
    parse: (value) => choices.find((choice) => choice === value.toLowerCase()),
  };
}

export function matching(pattern: RegExp, expects: string): ValueType<string> {
  return {
    name: 'string',
    expects,
    pattern: pattern.source,
    parse: (value) => (pattern.test(value) ? value : undefined),
  };
}

export function listOf<T>(item: ValueType<T>): ValueType<T[]> {
  return {
    name: 'string',
    expects: `a comma-separated list, each entry ${item.expects}`,
    parse(value, userHome) {
      const items = commaList(value).map((entry) => item.parse(entry, userHome));
      return items.every((entry) => entry !== undefined) ? items : undefined;
    },
  };
}
