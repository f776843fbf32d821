import { SandyError } from '../shared/errors.ts';
import { uniqueBy } from '../shared/lists.ts';
import { printable } from '../shared/text.ts';
import type { Conflict } from './merge.ts';
import { OUTSIDE } from './trees.ts';

const MAX_LISTED = 20;

/** Indented lines, each starting on a line of its own. */
export function listed(lines: string[]): string {
  const more = lines.length > MAX_LISTED ? [`and ${lines.length - MAX_LISTED} more`] : [];
  return [...lines.slice(0, MAX_LISTED), ...more].map((line) => `\n  ${printable(line)}`).join('');
}

export function conflictError(heading: string, conflicts: Conflict[], fix: string): SandyError {
  const lines = uniqueBy(conflicts, ({ path, reason }) => path || reason).map(
    ({ path, reason }) => `${path.replace(OUTSIDE, '.git') || 'the repository'} ${reason}`,
  );
  return new SandyError('conflict', `${heading}, so nothing was changed:${listed(lines)}`, fix);
}
