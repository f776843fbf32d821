// `git stash` beside protected files.
import { join } from 'node:path';
import type { Holds } from '../../shared/git/holds.ts';
import { askGit, type IndexEntry, literalPathspecs, runGit } from '../../shared/git/repository.ts';
import { type CommandLine, hasOption, operands } from './command-line.ts';
import { stashAction } from './edits.ts';
import { type Invocation, named, ON_THE_HOST, refusal } from './invocation.ts';
import { pathsFrom } from './tree.ts';

/** A stash whose changes to protected files are still on the disk, where they were when it was made. */
export interface Unstashing {
  /** The command that applies the stash's other changes. */
  line: CommandLine;
  /** The protected paths. Their content is already on disk, so only their holds must end. */
  paths: string[];
  /** To run after a success. */
  finish(): void;
}

/** `undefined` unless the command applies a stash that changes one of `fixed`. Throws if git would have to write one. */
export function planUnstashing(
  { line, repository }: Invocation,
  { fixed, holds, entries }: { fixed: string[]; holds: Holds; entries: ReadonlyMap<string, IndexEntry> },
  scratch: string,
): Unstashing | undefined {
  const action = stashAction(line) ?? '';
  if (!['pop', 'apply', 'branch'].includes(action)) return undefined;
  const given = operands(line)[action === 'branch' ? 2 : 1] ?? '0';
  const stash = /^\d+$/.test(given) ? `stash@{${given}}` : given;
  const listing = askGit(repository, 'diff-tree', '-r', '-z', `${stash}^1`, stash, ...literalPathspecs(fixed)) ?? '';
  const changes = [...listing.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)/g)].map(
    ([, fromMode, toMode, from, to, path = '']) => ({ path, from: `${fromMode} ${from}`, to: `${toMode} ${to}` }),
  );
  const stuck = [
    ...changes
      .filter(
        ({ path, from, to }) =>
          action === 'branch' || entries.get(path)?.version !== from || holds.held.get(path) !== to,
      )
      .map(({ path }) => path),
    ...pathsFrom(repository, ['diff-tree', '-r', '--name-only', '--root', '--no-commit-id', `${stash}^3`], fixed),
  ];
  if (stuck.length > 0)
    throw refusal(`this stash would have to write ${named(stuck)}, which is protected.`, ON_THE_HOST);
  if (changes.length === 0) return undefined;

  const draft = { ...repository, env: { ...repository.env, GIT_INDEX_FILE: join(scratch, 'index') } };
  runGit(draft, ['read-tree', stash]);
  runGit(draft, ['update-index', '-z', '--index-info'], changes.map(({ path, from }) => `${from}\t${path}\0`).join(''));
  const parents = askGit(repository, 'rev-parse', `${stash}^@`)?.split('\n') ?? [];
  const tree = askGit(draft, 'write-tree') ?? '';
  const rest = askGit(
    repository,
    'commit-tree',
    '-m',
    'The rest of a stash',
    ...parents.flatMap((it) => ['-p', it]),
    tree,
  );
  if (!rest) throw refusal(`the stash ${stash} cannot be read.`, ON_THE_HOST);
  return {
    line: { ...line, args: ['apply', ...line.args.filter((arg) => arg.startsWith('-')), rest] },
    paths: changes.map(({ path }) => path),
    finish() {
      if (action === 'pop')
        process.stdout.write(
          runGit(repository, ['stash', 'drop', ...(hasOption(line, '-q', '--quiet') ? ['-q'] : []), stash]).stdout,
        );
    },
  };
}
