import { isWithin } from '../../shared/paths.ts';

/** Every native sandbox shows these, read-only. */
export const SYSTEM_FOLDERS = [
  ...['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/libx32'],
  // What Debian's TeX, RubyGems and GHC generate or install outside /usr.
  ...['/var/lib/texmf', '/var/lib/gems', '/var/lib/ghc'],
];
export const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
/** The Node that runs sandy. */
export const NODE_DIR = '/opt/node';
/** What cannot have its own path inside has that path below this folder. */
export const MIRROR_DIR = '/opt/host';

export function isSystem(path: string): boolean {
  return SYSTEM_FOLDERS.some((folder) => isWithin(folder, path));
}
