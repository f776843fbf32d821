import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { removeTree } from '../../shared/files.ts';
import { parseHolds } from '../../shared/git/holds.ts';
import { askGit, indexEntries, updateIndex } from '../../shared/git/repository.ts';
import { isWithin } from '../../shared/paths.ts';
import { operands } from './command-line.ts';
import { askHere, type Invocation, named, programOf, refusal, runRealGit, tell } from './invocation.ts';
import { isCheckedOut, saveHolds } from './tree.ts';

const VALUED = /^(-[a-z]*[bB]|--reason)$/;

/** `git worktree add` and `move`. */
export async function runWorktree(invocation: Invocation): Promise<number> {
  const { line, guards, repository } = invocation;
  const args = line.args.filter((_, index) => !VALUED.test(line.args[index - 1] ?? ''));
  const [action, ...paths] = operands({ ...line, args });
  const given = { add: paths[0], move: paths[1] }[action ?? ''];
  if (!given) return runRealGit(programOf(invocation), line);
  const prefix = askHere(programOf(invocation), line, 'rev-parse', '--show-prefix') ?? '';
  const path = physical(resolve(repository.workTree, prefix, given));
  const isKept = (place: string): boolean => guards.roots.some((root) => isWithin(root, place));
  // Whoever picks /tmp means it to be thrown away.
  const isScratch = isWithin('/tmp', path) && !isWithin(process.env.HOME ?? '/home', path);
  if (!isKept(path) && isKept(repository.workTree) && !isScratch) {
    throw refusal(
      `${path} is outside the workspace, so the work there would be lost when the sandbox ends.`,
      `Put it inside, such as in .worktrees/${basename(path)}`,
    );
  }
  const status = await runRealGit(programOf(invocation), line);
  if (status === 0 && !isKept(path) && isKept(repository.workTree))
    tell(`${path} is gone when the sandbox ends. Commit there, and free its branch with git worktree remove.`);
  if (action === 'add' && isKept(path) && existsSync(join(path, '.git'))) await holdOtherHooks(invocation, path);
  return status;
}

/** git on the host would run the new worktree's hooks, so any that differ from the protected ones are held. */
async function holdOtherHooks({ guards, repository: main }: Invocation, workTree: string): Promise<void> {
  const repository = { ...main, workTree, git: main.git.slice(0, 1) };
  const entries = indexEntries(repository, guards.relativeHooks);
  const gitDir = askGit(repository, 'rev-parse', '--absolute-git-dir');
  // A symlink would lead to the new worktree's own, writable file.
  const isSame = [...entries].every(
    ([path, entry]) => !entry.version.startsWith('12') && isCheckedOut(main, path, entry),
  );
  if (!gitDir || isSame) return;
  saveHolds(gitDir, { ...parseHolds(undefined), held: new Map([...entries.keys()].map((path) => [path, ''])) });
  await updateIndex(repository, '--skip-worktree', [...entries.keys()]);
  for (const folder of guards.relativeHooks) removeTree(join(workTree, folder));
  tell(`This commit has other hooks than the protected ones, so they are left out: ${named([...entries.keys()])}.`);
}

function physical(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(physical(dirname(path)), basename(path));
}
