import { join } from 'node:path';
import { SandyError } from '../shared/errors.ts';
import { printable } from '../shared/text.ts';

const PROBLEMS = {
  'bad-path': ['is not a plain relative path', 'Name an entry inside the folder, with no "..".'],
  'not-folder': ['lies behind a link or a file where a folder belongs', 'Replace that entry with a real folder.'],
  'not-file': ['is not a regular file', 'Replace it with a regular file, or remove it.'],
  'too-large': ['is larger than sandy will read', 'Make it smaller, or remove it.'],
  'too-many': ['has more entries than sandy will read', 'Move some of them elsewhere.'],
  running: ['cannot be changed safely on this system while its sandbox runs', 'Stop the sandbox and try again.'],
} as const;

export type PathProblem = keyof typeof PROBLEMS;

/** An entry that the agent controls is not what the host may touch. Nothing was read or changed. */
export class UntrustedPathError extends SandyError {
  readonly problem: PathProblem;

  /** `limit` says in words how much sandy does read. */
  constructor(problem: PathProblem, root: string, path: string, limit?: string) {
    const [cause, fix] = PROBLEMS[problem];
    const shown = printable(problem === 'bad-path' ? path : join(root, path));
    super('unsafe_path', `${shown} ${cause}${limit ? ` (${limit})` : ''}`, fix);
    this.problem = problem;
  }
}
