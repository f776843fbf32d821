// Finds the files that `host-tools.ts` names.
import { basename, dirname, join } from 'node:path';
import * as untrusted from '../untrusted/index.ts';
import { foldName } from '../workspace/spellings.ts';
import { HOST_TOOLS, type HostTool } from './host-tools.ts';

export interface ToolPath {
  /** As the tool would spell it, so it may lead through links. */
  path: string;
  /** The directory in which the tool finds it. */
  base: string;
  tool: HostTool;
  kind: 'readOnly' | 'reported';
  /** It was found by a name with a `*`. */
  isPattern: boolean;
}

/** A cap, since the agent can make any number of such files. */
export const MAX_TOOL_FILES = 20_000;

const finders = new Map<boolean, ToolFileFinder>();

export class ToolFileFinder {
  private readonly fold: (name: string) => string;
  /** Those of `readOnly` come first. */
  private readonly patterns: (Pick<ToolPath, 'tool' | 'kind' | 'isPattern'> & { first: string; rest: string[] })[];
  private readonly plainNames: Set<string>;
  private readonly globs: RegExp;
  private readonly compiled = new Map<string, RegExp>();

  static forDisk(ignoresCase: boolean): ToolFileFinder {
    const finder = finders.get(ignoresCase) ?? new ToolFileFinder(ignoresCase);
    finders.set(ignoresCase, finder);
    return finder;
  }

  private constructor(ignoresCase: boolean) {
    this.fold = ignoresCase ? foldName : (name) => name;
    this.patterns = (['readOnly', 'reported'] as const).flatMap((kind) =>
      HOST_TOOLS.flatMap((tool) =>
        (tool[kind] ?? []).map((pattern) => {
          const [first = '', ...rest] = namesIn(pattern);
          return { tool, kind, isPattern: pattern.includes('*'), first: this.fold(first), rest };
        }),
      ),
    );
    const firsts = [...new Set(this.patterns.map(({ first }) => first))];
    this.plainNames = new Set(firsts);
    this.globs = globPattern(firsts.filter((first) => first.includes('*')));
  }

  /** Whether a pattern begins with this name. A scan asks it of every entry. */
  begins(name: string): boolean {
    const folded = this.fold(name);
    return this.plainNames.has(folded) || this.globs.test(folded);
  }

  /** What is there, at or below an entry for which `begins` holds. */
  pathsAt(entry: string): ToolPath[] {
    const [base, name] = [dirname(entry), basename(entry)];
    const names = untrusted.entriesAt(untrusted.follow(base, name).path)?.map((it) => it.name) ?? [];
    return this.patterns
      .filter(
        ({ first, rest: [second] }) =>
          this.matches(first, name) && (!second || names.some((it) => this.matches(second, it))),
      )
      .flatMap(({ first: _, rest, ...row }) => this.below(entry, rest).map((path) => ({ ...row, path, base })));
  }

  /** The row for a relative path, which need not exist. A `readOnly` one comes before a `reported` one. */
  rowFor(path: string): Pick<ToolPath, 'tool' | 'kind'> | undefined {
    const names = path.split('/');
    const starts = names.flatMap((name, index) => (this.begins(name) ? [index] : []));
    const fits = (globs: string[], start: number): boolean =>
      start + globs.length <= names.length && globs.every((it, index) => this.matches(it, names[start + index] ?? ''));
    if (starts.length === 0) return undefined;
    return this.patterns.find(({ first, rest }) => starts.some((start) => fits([first, ...rest], start)));
  }

  /** What a pattern names below a directory. */
  expand(folder: string, pattern: string): string[] {
    return this.below(folder, namesIn(pattern));
  }

  private below(path: string, [next, ...rest]: string[]): string[] {
    const end = untrusted.follow('/', path);
    if (next === undefined) return end.kind ? [path] : [];
    if (end.kind !== 'folder') return [];
    const names = next.includes('*')
      ? (untrusted.entriesAt(end.path) ?? []).map(({ name }) => name).filter((name) => this.matches(next, name))
      : [next];
    return names.flatMap((name) => this.below(join(path, name), rest));
  }

  private matches(glob: string, name: string): boolean {
    if (!glob.includes('*')) return this.fold(glob) === this.fold(name);
    const pattern = this.compiled.get(glob) ?? globPattern([this.fold(glob)]);
    this.compiled.set(glob, pattern);
    return pattern.test(this.fold(name));
  }
}

/** The files at or below a path, through links as a tool would go, as far as `reaches` holds. */
export function* filesAt(
  path: string,
  reaches: (path: string) => boolean,
  seen = new Set<string>(),
): Generator<string> {
  const end = untrusted.follow('/', path);
  if (end.kind === 'file') yield path;
  if (end.kind !== 'folder' || !reaches(end.path) || seen.size === seen.add(end.path).size) return;
  for (const { folder, entries = [] } of untrusted.walk(
    end.path,
    (name) => !['node_modules', '.git', 'worktrees'].includes(name),
  )) {
    for (const entry of entries) {
      const spelt = join(path, folder.slice(end.path.length), entry.name);
      if (entry.isFile()) yield spelt;
      else if (entry.isSymbolicLink()) yield* filesAt(spelt, reaches, seen);
    }
  }
}

function namesIn(pattern: string): string[] {
  return pattern.split('/').filter(Boolean);
}

/** Only for sandy's own globs, which hold no character that is special but `.` and `*`. */
function globPattern(globs: string[]): RegExp {
  return new RegExp(`^(?:${globs.map((glob) => glob.replaceAll('.', '\\.').replaceAll('*', '.*')).join('|')})$`, 's');
}
