import { basename } from 'node:path';
import { sha256 } from '../shared/hash.ts';

/** How a sandbox's name ends. The group holds the digits. */
export const NAME_HASH = /-([0-9a-f]{8})$/;

export function sandboxName(path: string): string {
  return `${basename(path).replace(/[^A-Za-z0-9._-]/g, '') || 'project'}-${sha256(path).slice(0, 8)}`;
}
