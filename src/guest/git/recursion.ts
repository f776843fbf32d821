// With `--recurse-submodules` git rewrites each submodule's `.git` file and config, which are read-only. So the
// superproject moves alone, and `git submodule update` follows.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { listGit, literalPathspecs, type Repository } from '../../shared/git/repository.ts';
import { hasOption } from './command-line.ts';
import { pathCheckout, treatmentOf } from './edits.ts';
import { hasReadOnlyConfig } from './hooks.ts';
import { askHere, type Invocation, programOf, runRealGit, WRAPPER } from './invocation.ts';
import { isMixedReset } from './refusals.ts';

const OPTION = /^--recurse-submodules(=(?!no$|false$).*)?$/;

export function recurses(invocation: Invocation): boolean {
  const { line, repository } = invocation;
  if (!['switch', 'checkout', 'restore', 'reset', 'pull'].includes(line.verb) || isMixedReset(line)) return false;
  if (!hasReadOnlyConfig(invocation) || !existsSync(join(repository.workTree, '.gitmodules'))) return false;
  const last = line.args.findLast((arg) => /^--(no-)?recurse-submodules/.test(arg));
  if (last) return OPTION.test(last);
  return askHere(programOf(invocation), line, 'config', '--bool', 'submodule.recurse') === 'true';
}

export async function withSubmodules(
  invocation: Invocation,
  run: (alone: Invocation) => Promise<number>,
): Promise<number> {
  const { line, repository } = invocation;
  const before = gitlinks(repository);
  const resetsAll = treatmentOf(invocation) === 'discards' && !pathCheckout(invocation);
  const options = [...line.options, '-c', 'submodule.recurse=false'];
  const status = await run({
    ...invocation,
    line: { ...line, options, args: line.args.filter((it) => !OPTION.test(it)) },
  });
  const pulls = line.verb === 'pull';
  const moved = gitlinks(repository).filter((link) => resetsAll || pulls || !before.includes(link));
  if (status !== 0 || moved.length === 0) return status;
  const rebases =
    pulls &&
    !hasOption(line, '--no-rebase') &&
    (hasOption(line, '-r', '--rebase') ||
      askHere(programOf(invocation), line, 'config', '--bool', 'pull.rebase') === 'true');
  const flags = [...(pulls ? [] : ['-q']), ...(resetsAll ? ['--force'] : []), rebases ? '--rebase' : '--checkout'];
  const paths = moved.map((link) => link.slice(link.indexOf('\t') + 1));
  const args = ['update', '--recursive', ...flags, ...literalPathspecs(paths)];
  return runRealGit(WRAPPER, { options: [...line.options, '-C', repository.workTree], verb: 'submodule', args });
}

/** The index's records of submodules, each with its commit and path. */
function gitlinks(repository: Repository): string[] {
  return listGit(repository, ['ls-files', '-z', '--stage']).filter((record) => record.startsWith('160000 '));
}
