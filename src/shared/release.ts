import { join } from 'node:path';

interface Build {
  commit: string;
  /** The git URL that npm installed this copy from, if it did. */
  origin: string;
  /** Names the content of the guest's folder. */
  guestHash: string;
}

/** Filled in by the bundler. Absent when a test imports the source. */
declare const BUILD: Build | undefined;
const build = typeof BUILD === 'undefined' ? undefined : BUILD;

export const VERSION = '1.9.0';
/** The oldest sandy whose sandboxes still open. */
export const MIN_COMPATIBLE = '0.7.10';
export const COMMIT = build?.commit ?? '';
export const FULL_VERSION = COMMIT ? `${VERSION}-${COMMIT}` : VERSION;
export const ORIGIN = build?.origin ?? '';
export const GUEST_HASH = build?.guestHash ?? 'unbuilt';

/** A file that ships with the built program. */
export function distPath(...names: string[]): string {
  return join(import.meta.dirname, build ? '.' : '../../dist', ...names);
}

/** By the first three numbers. A version that has none is not older. */
export function isOlder(version: string, than: string): boolean {
  const numbers = (text: string): number[] => /^v?(\d+)\.(\d+)\.(\d+)/.exec(text)?.slice(1).map(Number) ?? [];
  const others = numbers(than);
  return (
    (numbers(version)
      .map((part, index) => part - (others[index] ?? 0))
      .find((difference) => difference !== 0) ?? 0) < 0
  );
}
