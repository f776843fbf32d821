// Which files of /etc the host's programs get inside, beyond the few that every sandbox has.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { hasPrivateName, holdsCredential } from '../../shared/credentials.ts';
import { readText } from '../../shared/files.ts';
import { entriesIn, statsOf } from './tools/host-files.ts';
import type { DependOn } from './tools/survey-cache.ts';
import type { Omission } from './tools/types.ts';

const DPKG_STATUS = '/var/lib/dpkg/status';
const MAX_FILE_BYTES = 1 << 20;

/** The settings of development tools. Installers generate some of these files and users edit others. */
const OF_TOOLS =
  /^(java.*|maven|ant|gradle|groovy|clojure|scala|chromium.*|firefox.*|php.*|R|perl|python\d.*|mono|erlang|octave.*|texmf|ImageMagick.*|ghostscript|libpaper\.d|papersize|xml|sgml|emacs|vim|gdb|groff|postgresql-common)$/;

/** These run the machine, or would undo the sandbox's own PATH and name resolution. */
const OF_THE_MACHINE =
  /^(apt|dpkg|cron.*|init.*|rc.*\.d|sv|systemd|pam\..*|security|selinux|sudo.*|ssh|ssl|pki|default|log(rotate|check|in).*|sysctl.*|apparmor.*|grub.*|kernel|udev|mod(probe|ules).*|[Nn]etwork.*|dhcp|ufw|dbus-1|X11|update-motd\.d|skel|profile.*|bash\..*|environment.*|host.*|gai\.conf|nsswitch\.conf|resolv.*|ld\.so.*|ca-certificates.*|alternatives|fonts|terminfo)$/;

export interface EtcFiles {
  /** Regular files and symlinks. */
  paths: string[];
  omissions: Omission[];
}

/**
 * A file that is byte for byte what a Debian package installed is public, whatever it holds. Any other comes along
 * only if it belongs to a development tool and holds no credential.
 */
export function etcFiles(dependOn: DependOn, etc = '/etc', dpkgStatus = DPKG_STATUS): EtcFiles {
  dependOn(dpkgStatus);
  dependOn(etc);
  const topName = (path: string): string => path.slice(etc.length + 1).split('/')[0] ?? '';
  const packaged = conffiles(readText(dpkgStatus) ?? '', etc);
  const walk = (path: string): string[] => {
    if (!statsOf(path)?.isDirectory()) return [path];
    dependOn(path);
    return entriesIn(path).flatMap(({ name }) => walk(join(path, name)));
  };
  const candidates = new Set([
    ...[...packaged.keys()].filter((path) => !OF_THE_MACHINE.test(topName(path))),
    ...entriesIn(etc).flatMap(({ name }) => (OF_TOOLS.test(name) ? walk(join(etc, name)) : [])),
  ]);
  const isPublic = (path: string): boolean =>
    path === etc || (((statsOf(path)?.mode ?? 0) & 0o004) !== 0 && isPublic(dirname(path)));
  const found: EtcFiles = { paths: [], omissions: [] };
  for (const path of candidates) {
    dependOn(path);
    const stats = statsOf(path);
    if (!stats || !(stats.isFile() || stats.isSymbolicLink()) || stats.size > MAX_FILE_BYTES) continue;
    const ofTool = OF_TOOLS.test(topName(path));
    const bytes = stats.isFile() && isPublic(path) ? readFileSync(path) : undefined;
    const isStock = bytes && packaged.has(path) && packaged.get(path) === createHash('md5').update(bytes).digest('hex');
    const isHarmless = (): boolean =>
      stats.isSymbolicLink() ||
      (bytes !== undefined && !hasPrivateName(basename(path)) && !holdsCredential(bytes.toString(), 'settings'));
    if (isStock || (ofTool && isHarmless())) found.paths.push(path);
    else found.omissions.push({ path, reason: ofTool || !bytes ? 'credential' : 'changed' });
  }
  return found;
}

/** From the `Conffiles` fields of dpkg's database: each file below `etc`, with its MD5 sum as it was installed. */
function conffiles(status: string, etc: string): Map<string, string> {
  const lines = [...status.matchAll(/^ (\/.+) ([0-9a-f]{32})(?: obsolete| remove-on-upgrade)*$/gm)];
  return new Map(lines.flatMap(([, path = '', sum = '']) => (path.startsWith(`${etc}/`) ? [[path, sum]] : [])));
}
