// Protected files that git must not pick up as untracked while a command runs.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from '../../shared/files.ts';
import type { GuardedTree } from '../../shared/git/guards.ts';
import { isCovered } from '../../shared/git/holds.ts';
import { askGit, exactPattern, type IndexEntry } from '../../shared/git/repository.ts';
import { hasOption } from './command-line.ts';
import { stashAction } from './edits.ts';
import { type Invocation, named, refusal } from './invocation.ts';
import { pathsFrom } from './tree.ts';

/** Options for the command. Throws if a stash would still take such a file. */
export function ignoringProtected(
  invocation: Invocation,
  tree: GuardedTree,
  entries: ReadonlyMap<string, IndexEntry>,
  scratch: string,
): string[] {
  const { line, repository } = invocation;
  const present = [...tree.readOnly, ...tree.hidden];
  // These run the user's commands after each checkout, and a `git add -A` there would add back protected files that git
  // has removed.
  if (['rebase', 'bisect'].includes(line.verb))
    return ignoring(
      invocation,
      [...tree.hidden, ...[...entries.keys()].filter((it) => isCovered(present, it))],
      scratch,
    );
  const takesUntracked = !line.args.includes('--') && hasOption(line, '-u', '--include-untracked', '-a', '--all');
  if (!['push', 'save'].includes(stashAction(line) ?? '') || !takesUntracked) return [];
  const options = ignoring(
    invocation,
    pathsFrom(repository, ['ls-files', '--others', '--exclude-standard'], present),
    scratch,
  );
  const ignored = hasOption(line, '-a', '--all') ? [] : ['--exclude-standard'];
  const stuck = pathsFrom(repository, [...options, 'ls-files', '--others', ...ignored], present);
  if (stuck.length === 0) return options;
  throw refusal(`this stash would remove ${named(stuck)}, which is protected.`, 'Name the paths to stash after --.');
}

function ignoring({ repository }: Invocation, paths: string[], scratch: string): string[] {
  const file = join(scratch, 'ignore');
  const own = readText(askGit(repository, 'config', '--path', 'core.excludesFile') ?? '') ?? '';
  writeFileSync(file, `${[own, ...paths.map(exactPattern)].join('\n')}\n`);
  return ['-c', `core.excludesFile=${file}`];
}
