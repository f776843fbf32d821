import { join } from 'node:path';

interface Build {
  commit: string;
  /** Names the content of the guest's folder. */
  guestHash: string;
}

/** Filled in by the bundler. Absent when a test imports the source. */
declare const BUILD: Build | undefined;
const build = typeof BUILD === 'undefined' ? undefined : BUILD;

export const VERSION = '1.8.0';
/** The oldest sandy whose sandboxes still open. */
export const MIN_COMPATIBLE = '0.7.10';
export const COMMIT = build?.commit ?? '';
export const FULL_VERSION = COMMIT ? `${VERSION}-${COMMIT}` : VERSION;
export const GUEST_HASH = build?.guestHash ?? 'unbuilt';

/** A file that ships with the built program. */
export function distPath(...names: string[]): string {
  return join(import.meta.dirname, build ? '.' : '../../dist', ...names);
}
