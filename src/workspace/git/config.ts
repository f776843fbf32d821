import { dirname } from 'node:path';
import { expandTilde, MAX_PATH_LENGTH } from '../../shared/paths.ts';
import * as untrusted from '../../untrusted/index.ts';

/** A key's section and name are in lower case. */
export type GitSetting = [key: string, value: string];

const BLANK = /[ \t\r\n]+|[#;][^\n]*/y;
const SECTION = /\[(?!\])([A-Za-z0-9.-]*)(?:[ \t]+"((?:[^"\\\n]|\\[^\n])*)")?\]/y;
const NAME = /([A-Za-z][A-Za-z0-9-]*)[ \t]*(=|\n)/y;
const ESCAPES: Record<string, string> = { '\n': '', n: '\n', t: '\t', b: '\b', '"': '"', '\\': '\\' };
const MAX_FILES = 100;
/** Each key repeats its section's name, so a small file could spell out gigabytes. */
const MAX_KEY_CHARACTERS = 4 << 20;

/** Reads git's format without running git. Unless `whole`, git may read more in the text than `settings` holds. */
export function parseGitConfig(source: string): { settings: GitSetting[]; whole: boolean } {
  return parse(`${normalised(source)}\n`);
}

/** The text of a config that is read whole, less the settings that `keeps` refuses. Comments and layout stay. */
export function withoutSettings(source: string, keeps: (setting: GitSetting) => boolean): string {
  const text = normalised(source);
  const pieces: string[] = [];
  let from = 0;
  parse(`${text}\n`, (setting, start, end) => {
    if (keeps(setting)) return;
    const before = text.slice(from, start).trimEnd();
    pieces.push(before, text[end - 1] === '\n' || /^[#;]/.test(text[end] ?? '') ? '\n' : '');
    from = end;
  });
  return pieces.join('') + text.slice(from);
}

function normalised(source: string): string {
  return source.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
}

function parse(
  text: string,
  found?: (setting: GitSetting, start: number, end: number) => void,
): ReturnType<typeof parseGitConfig> {
  const settings: GitSetting[] = [];
  let section = '';
  let at = 0;
  let room = MAX_KEY_CHARACTERS;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (match) at = pattern.lastIndex;
    return match;
  };
  while (at < text.length) {
    if (take(BLANK)) continue;
    const [, heading, subsection] = take(SECTION) ?? [];
    if (heading !== undefined) {
      section = heading.toLowerCase() + (subsection === undefined ? '' : `.${subsection.replace(/\\(.)/gs, '$1')}`);
      continue;
    }
    const start = at;
    const [, name, sign] = take(NAME) ?? [];
    const read = sign === '=' ? readValue(text, at) : { value: 'true', end: at };
    room -= section.length;
    if (!name || !section || !read || room < 0) return { settings, whole: false };
    const setting: GitSetting = [`${section}.${name.toLowerCase()}`, read.value];
    settings.push(setting);
    found?.(setting, start, read.end);
    at = read.end;
  }
  // git ends a key at a NUL, so one in a subsection could spell any other key.
  return { settings, whole: !text.includes('\0') };
}

function readValue(text: string, start: number): { value: string; end: number } | undefined {
  let value = '';
  let spaces = '';
  let quoted = false;
  for (let at = start; at < text.length; at++) {
    const character = text.charAt(at);
    if (character === '\n') return quoted ? undefined : { value, end: at };
    if (!quoted && '#;'.includes(character)) return { value, end: at };
    if (!quoted && ' \t\r'.includes(character)) {
      if (value) spaces += ' ';
      continue;
    }
    const piece = character === '\\' ? ESCAPES[text.charAt(++at)] : character.replace('"', '');
    if (piece === undefined) return undefined;
    if (character === '"') quoted = !quoted;
    value += spaces + piece;
    spaces = '';
  }
  return quoted ? undefined : { value, end: text.length };
}

export interface GitConfig {
  settings: GitSetting[];
  /** Every file that git may read, present or not, as git would name it. */
  files: string[];
  /** Those in which git may find more: they are too large, malformed, or include too many others. */
  partlyRead: Set<string>;
}

/**
 * Reads git config files and all that they include. `includeIf` conditions count as true, since the agent can often
 * make them so.
 */
export function readGitConfig(paths: string[], userHome: string): GitConfig {
  const config: GitConfig = { settings: [], files: [], partlyRead: new Set() };
  // A file has endless spellings, and each may lead to other includes. Its own settings count once.
  const byRealPath = new Map<string, { includes: GitSetting[]; whole: boolean }>();
  const read = (path: string): void => {
    if (config.files.includes(path)) return;
    config.files.push(path);
    const real = untrusted.follow('/', path);
    if (real.kind !== 'file') return;
    const known = byRealPath.get(real.path);
    const { settings, whole } = known ? { ...known, settings: known.includes } : parseFile(real.path);
    if (!known) byRealPath.set(real.path, { includes: distinctIncludes(settings), whole });
    if (!whole) config.partlyRead.add(path);
    for (const setting of settings) {
      if (!known) config.settings.push(setting);
      if (!isInclude(setting)) continue;
      // What lies beyond the limit is not expanded, since each spelling of this file would do that again.
      const written = expandTilde(setting[1].slice(0, MAX_PATH_LENGTH + 1), userHome);
      const included = written.startsWith('/') ? written : `${dirname(path)}/${written}`;
      const isTooLong = Math.max(setting[1].length, included.length) > MAX_PATH_LENGTH;
      if (isTooLong || config.files.length >= MAX_FILES) config.partlyRead.add(path);
      else read(included);
    }
  };
  paths.forEach(read);
  return config;
}

function parseFile(realPath: string): ReturnType<typeof parseGitConfig> {
  const text = untrusted.textAt(realPath);
  return text === undefined ? { settings: [], whole: false } : parseGitConfig(text);
}

function distinctIncludes(settings: GitSetting[]): GitSetting[] {
  return [...new Map(settings.filter(isInclude).map((setting) => [setting[1], setting])).values()].slice(0, MAX_FILES);
}

function isInclude([key]: GitSetting): boolean {
  return /^include(if\..*)?\.path$/s.test(key);
}

export function valuesOf(settings: GitSetting[], key: string): string[] {
  return settings.filter(([name]) => name === key).map(([, value]) => value);
}
