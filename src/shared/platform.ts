// Every way in which a macOS host differs from a Linux one. No other file asks which of them it runs on.

export interface Platform {
  /** As in `process.platform`. For messages and records, never for a decision. */
  name: string;
  /** `/proc` describes processes, descriptors, locks and the boot. Without it sandy asks `ps`, `lsof` and `sysctl`. */
  hasProcfs: boolean;
  /** A sandbox can run on the host's own kernel, with no virtual machine, and so can the host's programs inside one. */
  runsLinuxPrograms: boolean;
  /** The host's firewall is iptables, and so can keep a container's real network off the LAN. */
  hasIptables: boolean;
  /** An open folder can stand for its path in later calls, through `/proc/self/fd`, whatever is renamed meanwhile. */
  pinsFolders: boolean;
  /** `process.hrtime` goes on while the machine sleeps. Where it does not, the uptime does. */
  hrtimeCountsSleep: boolean;
  /** Programs keep their logins in the Keychain. */
  hasKeychain: boolean;
  /** The command that writes out all that is in memory for the file system of the current directory. */
  syncCommand: [string, ...string[]];
  /** Raises a desktop notification. Its title and its text follow. */
  notifier: [string, ...string[]];
  /** Where pnpm and its kin keep settings and data when no XDG variable is set, relative to the home. */
  userFolders: { config: string; data: string };
}

const LINUX: Platform = {
  name: 'linux',
  hasProcfs: true,
  runsLinuxPrograms: true,
  hasIptables: true,
  pinsFolders: true,
  hrtimeCountsSleep: false,
  hasKeychain: false,
  syncCommand: ['sync', '-f', '.'],
  notifier: ['notify-send', '--app-name=sandy', '--'],
  userFolders: { config: '.config', data: '.local/share' },
};

export const MACOS: Platform = {
  name: 'darwin',
  hasProcfs: false,
  runsLinuxPrograms: false,
  hasIptables: false,
  pinsFolders: false,
  hrtimeCountsSleep: true,
  hasKeychain: true,
  syncCommand: ['sync'],
  notifier: [
    'osascript',
    '-e',
    'on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run',
  ],
  userFolders: { config: 'Library/Preferences', data: 'Library' },
};

/** `os` in package.json allows no third one. */
export const PLATFORM = process.platform === 'linux' ? LINUX : MACOS;
