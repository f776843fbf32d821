// `git apply` unlinks every file of a patch before it writes any, so a protected one would cost the others.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isCovered } from '../../shared/git/holds.ts';
import { type CommandLine, hasOption, operands } from './command-line.ts';
import { askHere, type Invocation, named, ON_THE_HOST, programOf, refusal } from './invocation.ts';

const ONLY_LOOKS = ['--check', '--stat', '--numstat', '--summary'];
const WAYS_TO_APPLY = ['--apply', '--index', '--3way', '-3', '--reject', '--intent-to-add', '-N', ...ONLY_LOOKS];

export function onlyLooksAtPatch(line: CommandLine): boolean {
  return line.verb === 'apply' && hasOption(line, ...ONLY_LOOKS) && !hasOption(line, '--apply');
}

/** Throws if the patch touches one of `unwritable`. Gives the command line to run, since stdin may be used up. */
export function checkPatch(invocation: Invocation, unwritable: string[], scratch: string): CommandLine {
  const { line, repository } = invocation;
  if (line.verb !== 'apply' || hasOption(line, '--cached')) return line;
  const here = resolve(repository.workTree, askHere(programOf(invocation), line, 'rev-parse', '--show-prefix') ?? '');
  const readsStdin = line.args.includes('-') || !operands(line).some((word) => existsSync(resolve(here, word)));
  // A pipe, such as `<(git diff)`, can be read only once too.
  const args = [...line.args, ...(readsStdin && !line.args.includes('-') ? ['-'] : [])].map((arg, index) => {
    if (arg !== '-' && !/^\/(dev|proc)\//.test(arg)) return arg;
    const copy = join(scratch, `patch-${index}`);
    writeFileSync(copy, readFileSync(arg === '-' ? 0 : arg));
    return copy;
  });
  // Only a rename's new name is listed, so the patch is also read in reverse.
  const forward = args.filter((arg) => ![...WAYS_TO_APPLY, '-R', '--reverse'].includes(arg));
  const touched = [[], ['--reverse']].flatMap((flags) => {
    const listing = askHere(programOf(invocation), line, 'apply', '--numstat', '-z', ...flags, ...forward) ?? '';
    return listing.split('\0').map((record) => record.replace(/^\S+\t\S+\t/, ''));
  });
  const stuck = [...new Set(touched)].filter((path) => isCovered(unwritable, path));
  if (stuck.length === 0) return { ...line, args };
  throw refusal(
    `this patch changes ${named(stuck)}, which is protected.`,
    `Leave it out with --exclude, or apply that part to the index alone with --cached. ${ON_THE_HOST}`,
  );
}
