// The commands that cannot give their usual result beside protected files. Each is refused before git runs.
import { isCovered } from '../../shared/git/holds.ts';
import { type CommandLine, hasOption, operands } from './command-line.ts';
import { askHere, type Invocation, named, ON_THE_HOST, programOf, refusal } from './invocation.ts';
import { pathsFrom } from './tree.ts';

export function isMixedReset(line: CommandLine): boolean {
  return line.verb === 'reset' && !hasOption(line, '--hard', '--merge', '--keep');
}

/** It would leave a held file's new content in the work tree alone, where it has never been. */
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
  const staged = pathsFrom(repository, ['diff-index', '--cached', '--name-only', 'HEAD'], fixed);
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
  const matched = list('ls-files', '-z', '--full-name');
  const isFixed = (path: string): boolean => isCovered(fixed, path);
  const stuck = matched.length > 0 && matched.every(isFixed) ? matched : changed.filter(isFixed);
  if (stuck.length === 0) return matched;
  throw refusal(
    `git ${invocation.line.verb} would have to write ${named(stuck)}, which is protected.`,
    `Leave it out, as with ':!${named(stuck.slice(0, 1))}'. ${ON_THE_HOST}`,
  );
}
