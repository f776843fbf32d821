// The commands that cannot give their usual result beside protected files. Each is refused before git runs.
import { isCovered } from '../../shared/git/holds.ts';
import { type CommandLine, hasOption, operands } from './command-line.ts';
import { askHere, filesMatching, type Invocation, named, ON_THE_HOST, programOf, refusal } from './invocation.ts';
import { stagedPaths } from './tree.ts';

const TAKES_VALUE =
  /^(-[a-z]*[mFCct]|--(message|file|author|date|fixup|squash|trailer|template|cleanup|re(use|edit)-message))$/;

export function isMixedReset(line: CommandLine): boolean {
  return line.verb === 'reset' && !hasOption(line, '--hard', '--merge', '--keep');
}

/** A mixed reset keeps changes only in the work tree. A held file's new content is not there, so it would be lost. */
export function checkMixedReset(invocation: Invocation, held: string[]): void {
  const { line } = invocation;
  if (held.length === 0 || hasOption(line, '--soft')) return;
  const ask = (...args: string[]): string | undefined => askHere(programOf(invocation), line, ...args);
  const [first = '', ...rest] = operands(line);
  const target = line.args[0] !== '--' && ask('rev-parse', '--verify', '--quiet', `${first}^{tree}`);
  const pathspecs = target ? rest : operands(line);
  const changed = ask('diff-index', '--cached', '--name-only', '-z', target || 'HEAD', '--', ...pathspecs) ?? '';
  const lost = changed.split('\0').filter((path) => held.includes(path));
  if (lost.length === 0) return;
  throw refusal(
    `this reset would drop a change to ${named(lost)}, which is protected and so exists only in git.`,
    'Use git reset --soft to keep it staged, or --hard to give it up.',
  );
}

/** For a command that unstages all, as a stash does, and a merge when it fails. `fixed` are the paths that git cannot write. */
export function checkNothingStaged({ line, repository }: Invocation, fixed: string[]): void {
  const staged = stagedPaths(repository, fixed);
  if (staged.length === 0) return;
  throw refusal(
    `git ${line.verb} could lose the staged change to ${named(staged)}, which is protected.`,
    'Commit that change first.',
  );
}

/** Gives the paths that the checkout names. */
export function checkPathCheckout(
  invocation: Invocation,
  { source, pathspecs }: { source?: string; pathspecs: string[] },
  fixed: string[],
): string[] {
  const list = (...query: string[]): string[] =>
    (askHere(programOf(invocation), invocation.line, ...query, '--', ...pathspecs) ?? '').split('\0').filter(Boolean);
  // A checkout removes nothing that its source lacks.
  const filter = invocation.line.verb === 'checkout' ? ['--diff-filter=a'] : [];
  const changed = source ? list('diff-index', '--cached', '--name-only', '-z', ...filter, source) : [];
  const matched = filesMatching(invocation, pathspecs);
  const isFixed = (path: string): boolean => isCovered(fixed, path);
  const stuck = matched.length > 0 && matched.every(isFixed) ? matched : changed.filter(isFixed);
  if (stuck.length === 0) return matched;
  throw refusal(
    `git ${invocation.line.verb} would have to write ${named(stuck)}, which is protected.`,
    `Leave it out, as with ':!${named(stuck.slice(0, 1))}'. ${ON_THE_HOST}`,
  );
}

/** `git commit PATH` takes each file from the work tree, which lacks a held file's new content. */
export function checkPartialCommit(invocation: Invocation, held: string[]): void {
  const { line, repository } = invocation;
  if (held.length === 0 || hasOption(line, '-i', '--include')) return;
  const included = commitPaths(invocation, '--with-tree=HEAD');
  const stuck = stagedPaths(
    repository,
    held.filter((path) => included.includes(path)),
  );
  if (stuck.length === 0) return;
  throw refusal(
    `a commit of named paths would leave out the staged change to ${named(stuck)}, which is protected.`,
    'Stage the rest with git add, and commit with no paths.',
  );
}

/** The files that a `git commit` names. */
export function commitPaths(invocation: Invocation, ...flags: string[]): string[] {
  const { line } = invocation;
  const pathspecs = operands({
    ...line,
    args: line.args.filter((_, index) => !TAKES_VALUE.test(line.args[index - 1] ?? '')),
  });
  return pathspecs.length > 0 ? filesMatching(invocation, pathspecs, ...flags) : [];
}

/** For `git rm` and `git mv`, which would stop half way. */
export function checkRemoval(invocation: Invocation, unwritable: string[]): void {
  const { line } = invocation;
  if (hasOption(line, '--cached', '-n', '--dry-run')) return;
  const sources = operands(line).slice(0, line.verb === 'mv' ? -1 : undefined);
  const stuck = (sources.length > 0 ? filesMatching(invocation, sources) : []).filter((path) =>
    isCovered(unwritable, path),
  );
  if (stuck.length > 0)
    throw refusal(`git ${line.verb} would remove ${named(stuck)}, which is protected.`, ON_THE_HOST);
}
