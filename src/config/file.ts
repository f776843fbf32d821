import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { SandyError } from '../shared/errors.ts';
import { isKeyName } from './keys.ts';

/** One `KEY=value`, with where it came from. */
export interface Setting {
  name: string;
  text: string;
  /** For messages: `file:line`, or "the environment". */
  origin: string;
}

/** A line that sandy cannot use. The message never quotes a value that could be a secret. */
export interface Problem {
  key: string;
  message: string;
}

export interface ConfigFile {
  settings: Setting[];
  problems: Problem[];
  /** The file as written, but for blank lines and comments. */
  lines: string[];
}

/** A line of one character gets a whole sentence, so a file of them would take hundreds of times its size in memory. */
const MAX_PROBLEMS = 10_000;
const ASSIGNMENT = /^(?:export\s+)?([A-Za-z_][\w.-]*)\s*=(.*)$/s;
// Curly quotes count too, since word processors put them in.
const QUOTED = /^(?:"(.*?)"|'(.*?)'|“(.*?)”|‘(.*?)’)(?:\s*#.*)?$/s;

/**
 * Reads UTF-8, or UTF-16 after a byte order mark. Nothing in it is ever run or expanded. Throws at a line that is
 * meant to set one of sandy's keys and cannot be read, since the launch would go without that setting.
 */
export function parseConfigFile(path: string, bytes: Buffer): ConfigFile {
  const file: ConfigFile = { settings: [], problems: [], lines: [] };
  for (const [index, raw] of legacyHookDecode(bytes)
    .split(/\r{0,3}\n|\r/)
    .entries()) {
    const origin = `${path}:${index + 1}`;
    // `trim` also takes a byte order mark, which joined files have in the middle. DOS ends a file with Ctrl-Z.
    const line = raw.replaceAll('\x1a', '').replaceAll('\u200b', '').trim();
    if (line.includes('\0')) throw undecodable(origin, 'holds NUL bytes, as UTF-16 with no byte order mark does');
    if (line === '' || line.startsWith('#')) continue;
    file.lines.push(raw);
    const [, name, rest = ''] = ASSIGNMENT.exec(line) ?? [];
    const text = unquote(rest);
    if ((name && text !== undefined ? text : line).includes('\ufffd')) throw undecodable(origin, 'is not valid UTF-8');
    if (name && text !== undefined) {
      if (text !== '') file.settings.push({ name, text, origin });
      continue;
    }
    const key = name ?? /^(?:[a-z]+\s+(?:-\w+\s+)?|\W*(?:env:)?)([A-Z]+_[A-Z_]+)\b/.exec(line)?.[1] ?? '';
    const fault = name ? 'its quotes do not enclose the whole value' : 'it is not a setting';
    const fix = `Write it as ${key || 'KEY'}=value.`;
    if (isKeyName(key) && !/^(\/\/|;)/.test(line))
      throw new SandyError('invalid_setting', `${origin} cannot be read: ${fault}.`, fix);
    listProblem(file.problems, { key, message: `${origin} is ignored: ${fault}. ${fix}` });
  }
  return file;
}

export function listProblem(problems: Problem[], { key, message }: Problem): void {
  const more = problems.length === MAX_PROBLEMS - 1 ? ' Further lines like it are not listed.' : '';
  if (problems.length < MAX_PROBLEMS) problems.push({ key, message: message + more });
}

function undecodable(origin: string, fault: string): SandyError {
  return new SandyError('invalid_setting', `${origin} ${fault}.`, 'Save the file as UTF-8.');
}

function unquote(rest: string): string | undefined {
  const value = rest.trim();
  if (!/^["'“‘]/.test(value)) return rest.split(/\s#/, 1)[0]?.trim();
  return QUOTED.exec(value)
    ?.slice(1)
    .find((inside) => inside !== undefined);
}
