// Results that sandy refuses whatever the operator would agree to.
import { SandyError } from '../shared/errors.ts';
import { printable } from '../shared/text.ts';
import { foldName } from '../workspace/spellings.ts';

/** Code points that HFS+ leaves out when it compares names. */
const IGNORABLE = /[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;

export function unsafeResult(what: string): SandyError {
  return new SandyError(
    'unsafe_result',
    `The task's work ${printable(what)}, so nothing was changed.`,
    'Have the task take that out, or bring single files with --apply PATH…',
  );
}

/** Whether some file system takes this name for `.git`. */
export function spellsGit(name: string): boolean {
  return /(^|\\)(\.git|git~1)[. ]*($|[:\\])/.test(foldName(name).replace(IGNORABLE, ''));
}

export function refuseGitSpellings(paths: Iterable<string>): void {
  for (const path of paths)
    if (path.split('/').some((name) => spellsGit(name) || name === '..'))
      throw unsafeResult(`has the path ${path}, which could be taken for part of a git directory`);
}
