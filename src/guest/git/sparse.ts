// A sparse checkout that lasts for one command, and for the hooks that it runs.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from '../../shared/files.ts';
import { exactPattern, isSparse } from '../../shared/git/repository.ts';
import type { Invocation } from './invocation.ts';

export const SPARSE = [
  ...['core.sparseCheckout=true', 'core.sparseCheckoutCone=false', 'index.sparse=false'],
  'sparse.expectFilesOutsideOfPatterns=true',
].flatMap((setting) => ['-c', setting]);

/** Leaves `fixed` out of the checkout, on top of the user's own patterns, with the exception of `kept`. */
export async function withPatterns(
  { repository, gitDir }: Invocation,
  fixed: string[],
  kept: string[],
  action: () => Promise<number>,
): Promise<number> {
  const file = join(gitDir, 'info/sparse-checkout');
  const own = readText(file) ?? '';
  const base = own !== '' && isSparse(repository) ? own : '/*';
  const patterns = [base, ...fixed.map((it) => `!${exactPattern(it)}`), ...kept.map(exactPattern)];
  writeFileSync(file, `${patterns.join('\n')}\n`);
  return action().finally(() => writeFileSync(file, own));
}
