// The globs of `SANDY_HIDE` and `SANDY_WRITABLE`, as written. `protection/hide.ts` matches them.
import { expand } from 'brace-expansion';
import type { ValueType } from './values.ts';

/** A shape of glob that would match nothing, with what to write in its place. */
export type Mistake = [shape: RegExp, fix: string];

const MAX_ALTERNATIVES = 100;
const MAX_LENGTH = 4096;
/** In all settings together, with braces expanded. Each path of a workspace is matched against every one. */
export const MAX_GLOBS = 10_000;
const CLASS = /\[[!^]?[^/][^\]/]*\]/g;

// biome-ignore format: one mistake a line reads as a table
const MISTAKES: Mistake[] = [
  [/^!/, 'A glob cannot be negated. List what it is to cover, or write ./!NAME for a name that starts with !.'],
  [/\\/, 'Separate directories with /. There are no escapes: put a special character in brackets, as in [*].'],
  [/\||[!@+]\(|^\^|\$$/, 'It is a glob, and no regular expression. Write alternatives in braces, as in *.{pem,key}.'],
  [/^~\/|\$(\{|[A-Z_]{2,})|(^|\/)\.\.(\/|$)/, 'Write a path below the workspace. ~, $NAME and .. are not expanded.'],
  [/^(\.?\/)*\.?$/, 'Name something inside the workspace.'],
  [/["“”]|^['‘]|['’]$/, 'Put quotes around the whole list or leave them out.'],
  [/;|[.*]\w* +\S|\/ | [.*]|\t/, 'Separate globs with commas. For a space or a semicolon in such a name, write [ ] or [;].'],
  [/[[\]]/, 'Close each bracket, as in [0-9]. Named classes such as [[:digit:]] do not work.'],
  [/\*[^/]*[{}]/, 'Braces need two or more alternatives, as in *.{pem,key}.'],
  [/\([^)]*$|^[^(]*\)|\{[^}]*$|^[^{]*\}/, 'Close each brace or parenthesis. Alternatives go in braces, as in *.{pem,key}.'],
];

/** A comma-separated list of globs. Its value has each glob's braces expanded. */
export function globList(...ownMistakes: Mistake[]): ValueType<string[]> {
  const explain = (text: string, userHome: string): string | undefined => {
    for (const entry of entriesOf(text)) {
      const fix = mistakeIn(entry, [...MISTAKES, ...ownMistakes], userHome);
      if (fix) return `"${entry.slice(0, 200)}" cannot be used. ${fix}`;
    }
    return undefined;
  };
  return {
    name: 'string',
    expects: 'a comma-separated list of globs',
    explain,
    parse: (text, userHome) => (explain(text, userHome) ? undefined : entriesOf(text).flatMap(alternatives)),
  };
}

/** It stops counting at the limit, so that a huge list is refused before it is expanded. */
export function hasTooManyGlobs(lists: string[]): boolean {
  let count = 0;
  return lists.flatMap(entriesOf).some((entry) => {
    count += entry.length > MAX_LENGTH ? 1 : alternatives(entry).length;
    return count > MAX_GLOBS;
  });
}

function mistakeIn(entry: string, mistakes: Mistake[], userHome: string): string | undefined {
  const globs = entry.length > MAX_LENGTH ? [] : alternatives(entry);
  if (globs.length === 0 || globs.length > MAX_ALTERNATIVES)
    return `A glob may have ${MAX_LENGTH} characters, and from 1 to ${MAX_ALTERNATIVES} alternatives.`;
  if (globs.some((glob) => glob.startsWith(`${userHome}/`))) return 'Write the path from the workspace down.';
  if (/^\[[^\]]*[."][^\]]*\]$/.test(entry)) return 'Write the list without brackets around it.';
  if (globs.some(hasBackwardRange)) return 'A range in brackets runs from low to high, as in [a-z].';
  // Brace expansion drops backslashes, and what stands in a class is only a character.
  const outlines = entry.includes('\\') ? [entry] : globs.map((glob) => glob.replace(CLASS, '_'));
  return mistakes.find(([shape]) => outlines.some((outline) => shape.test(outline)))?.[1];
}

function hasBackwardRange(glob: string): boolean {
  const ranges = (glob.match(CLASS) ?? []).flatMap((it) => [...it.matchAll(/^\[[!^]?(.)-(.)\]$/gu)]);
  return ranges.some(([, first = '', last = '']) => first > last);
}

function alternatives(entry: string): string[] {
  return expand(entry, { max: MAX_ALTERNATIVES + 1 });
}

/** Splits at the commas that stand outside braces. Spaces around any comma are dropped. */
function entriesOf(text: string): string[] {
  const entries: string[] = [];
  let depth = 0;
  for (const piece of text.split(',').map((it) => it.trim())) {
    entries.push(depth > 0 ? `${entries.pop()},${piece}` : piece);
    depth = Math.max(0, depth + piece.split('{').length - piece.split('}').length);
  }
  return entries.filter((entry) => entry !== '');
}
