// Works out what the commands in a user's settings need in order to run.
import { basename, join } from 'node:path';
import { parse } from 'shell-quote';
import { isObject } from '../../shared/json.ts';
import { stringsOf } from './keys.ts';

export interface Needs {
  /** What is started, by its name or its path. */
  programs: string[];
  /** The files that an interpreter among them is given to run. */
  scripts: string[];
  /** The directories that it changes to. */
  folders: string[];
}

const INTERPRETER = /^((ba|z|da|fi)?sh|source|\.|node|bun|deno|tsx|python[\d.]*|uv|ruby|perl|php|pwsh)$/;
/** The word after one of these is the program. */
const PREFIXES = [
  '!',
  '{',
  'if',
  'then',
  'else',
  'elif',
  'do',
  'while',
  'until',
  'exec',
  'env',
  'nohup',
  'time',
  'nice',
];
const TIMEOUT = /^(g?timeout|-[\w=-]+|[\d.]+[smh]?)$/;
// biome-ignore format: a long list of short names
const BUILTINS = [
  '.', ':', '[', '[[', '}', 'break', 'cd', 'command', 'continue', 'declare', 'done', 'echo', 'esac', 'eval', 'exit',
  'export', 'false', 'fi', 'for', 'local', 'printf', 'read', 'return', 'set', 'shift', 'source', 'test', 'trap',
  'true', 'type', 'unset', 'wait',
];
/** The command tests for a program before it uses it, or is too intricate to read word by word. */
const UNREADABLE = /command -v|\bwhich |\[ -[xfe] |\bcase |<<|\(\(/;
/** Programs that hooks often call, and that a sandbox may lack. */
const COMMON_TOOLS =
  /(?:^|[|;&(`]|\bexec|\bthen)[ \t]*(jq|yq|python3?|uvx?|bunx?|deno|ruby|osascript|terminal-notifier)[ \t]/gm;
const SCRIPT = /^[~/.][^\0$`]*\/[^\0$`]+$|^[~.]?\/[^\0$`]+$/;
const UNKNOWN = '\0';

/** Each command below a key of hooks or of a status line, as a shell line or as argv, with the keys that lead to it. */
export function commandsIn(value: unknown, path: string[] = []): { path: string[]; command: string | string[] }[] {
  if (path.length === 0 && stringsOf(value).length > 0) return [{ path, command: value as string | string[] }];
  if (isObject(value) && typeof value.command === 'string')
    return [{ path, command: Array.isArray(value.args) ? [value.command, ...stringsOf(value.args)] : value.command }];
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => commandsIn(inner, [...path, key]));
}

/** A word with a variable whose value is not known is passed over. */
export function needsOf(command: string | string[], variable: (name: string) => string | undefined): Needs {
  const lookUp = (name: string): string => variable(name) ?? UNKNOWN;
  const simple = Array.isArray(command)
    ? [command.map((word) => word.replace(/\$\{(\w+)\}/g, (_, name) => lookUp(name)))]
    : simpleCommands(command, lookUp);
  const needs: Needs = { programs: [], scripts: [], folders: [] };
  const placed = (path: string): string => {
    const folder = needs.folders.at(-1);
    return folder && !/^[~/]/.test(path) ? join(folder, path) : path;
  };
  for (const words of simple) {
    const start = words.findIndex((word) => !PREFIXES.includes(word) && !TIMEOUT.test(word) && !/^\w+=/.test(word));
    const [program = UNKNOWN, ...rest] = start < 0 ? [] : words.slice(start);
    if (program === 'cd' && /^[~/][^\0$`]*$/.test(rest[0] ?? '')) needs.folders.push(rest[0] ?? '');
    if (/^[\w~/.][^\0$`]*$/.test(program) && !BUILTINS.includes(program))
      needs.programs.push(program.includes('/') ? placed(program) : program);
    const inline = rest.findIndex((word) => /^-(l?c|e|m|p|-eval)$/.test(word));
    const script = rest.find(
      (word) => SCRIPT.test(word) || (needs.folders.length > 0 && /^\w[\w/-]*\.\w+$/.test(word)),
    );
    if (script && inline < 0 && INTERPRETER.test(basename(program))) needs.scripts.push(placed(script));
    if (inline >= 0 && /^(ba|z|da)?sh$/.test(basename(program))) {
      const inner = needsOf(rest[inline + 1] ?? '', variable);
      for (const part of ['programs', 'scripts', 'folders'] as const) needs[part].push(...inner[part]);
    }
  }
  return needs;
}

/** Whether a missing program is a sure sign that this command fails. */
export function isPlain(command: string | string[]): boolean {
  return Array.isArray(command) || !UNREADABLE.test(command);
}

/** The interpreter in a script's first line, and the common tools that a shell script calls. */
export function toolsOfScript(text: string): string[] {
  const [, interpreter] = /^#! ?(?:\/usr\/bin\/env +(?:-S +)?)?(\S+)/.exec(text) ?? [];
  const isShell = !interpreter || /sh$/.test(interpreter);
  const calls =
    isShell && !UNREADABLE.test(text.replace(/\bcase |<<|\(\(|\[ -[fe] /g, '')) ? [...text.matchAll(COMMON_TOOLS)] : [];
  return [...(interpreter ? [interpreter] : []), ...calls.map(([, tool = '']) => tool)];
}

function simpleCommands(line: string, lookUp: (name: string) => string): string[][] {
  const commands: string[][] = [];
  let tokens: ReturnType<typeof parse>;
  try {
    tokens = parse(line.replaceAll('\\\n', ' ').replaceAll('\n', ';'), lookUp);
  } catch {
    // The parser refuses substitutions that a real shell takes.
    return [];
  }
  let words: string[] = [];
  let isRedirected = false;
  for (const token of tokens) {
    const operator = typeof token === 'object' && 'op' in token ? token.op : '';
    if (/^(\|\|?|&&?|;;?|\(|\)|\|&)$/.test(operator)) {
      commands.push(words);
      // What follows a closing bracket is the rest of the outer command's arguments.
      words = operator === ')' ? [UNKNOWN] : [];
    } else if (!isRedirected && !/[<>]/.test(operator)) words.push(typeof token === 'string' ? token : UNKNOWN);
    isRedirected = /[<>]/.test(operator);
  }
  return [...commands, words];
}
