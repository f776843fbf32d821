import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { World } from '../../lab/index.ts';

export const ROOT = join(import.meta.dirname, '../../..');
export const LIBRARY = join(ROOT, 'dist/library.cjs');
export const { Sandy, SandyError } = createRequire(import.meta.url)(LIBRARY);

/** The built library on this world's environment. Whatever it opens is closed after the test. */
export function library(w: World, options = {}) {
  const sandy = new Sandy({ env: w.env, ...options });
  const open = async (given) => {
    const box = await sandy.open(given);
    w.defer(() => box.close());
    return box;
  };
  return { sandy, open };
}

export async function all(events) {
  const seen = [];
  for await (const event of events) seen.push(event);
  return seen;
}
