import { usageError } from '../../agents/delivery/failure.ts';

export interface SshOptions {
  /** `[USER@]HOST`. Without it the recipient is on this machine. */
  host?: string;
  /** The values of `--ssh-opt`. */
  words?: string[];
  /** Report the fingerprint of the server's key. */
  reportsIdentity?: boolean;
  /** The fingerprint that the server's key must have. */
  hostKey?: string;
}

/** None of these can run a program or forward anything. */
const SAFE_OPTIONS =
  /^(Port|User|ConnectTimeout|IdentitiesOnly|IdentityFile|UserKnownHostsFile|HostKeyAlias|ServerAlive(Interval|CountMax)|AddressFamily|StrictHostKeyChecking)=[^\n]+$/i;

/** All of ssh's command line up to the remote command. */
export function sshArguments(host: string, options: SshOptions): string[] {
  if (!/^(\w[\w.-]*@)?\w[\w.:-]*$/.test(host)) throw usageError(`"${host}" is not an SSH destination.`);
  const pinned = options.hostKey;
  if (pinned !== undefined && !/^SHA256:[A-Za-z0-9+/]{43}$/.test(pinned)) {
    throw usageError('--require-ssh-host-key takes a fingerprint, SHA256:…, such as --ssh-identity reports.');
  }
  // The only known key is then whichever the server offers with that fingerprint, on this very connection.
  const pin = [
    'StrictHostKeyChecking=yes',
    'UserKnownHostsFile=none',
    'GlobalKnownHostsFile=none',
    `KnownHostsCommand=/bin/sh -c '[ "$1" != "$2" ] || echo "$3 $4 $5"' sh %f ${pinned} %H %t %K`,
  ];
  const identifies = options.reportsIdentity || pinned;
  // ssh keeps the first value that it is given for an option.
  const settings = [
    'BatchMode=yes',
    'ClearAllForwardings=yes',
    'ForwardAgent=no',
    // With one in the user's config, as for tmux, ssh would refuse any other command.
    'RemoteCommand=none',
    ...(identifies ? ['ControlPath=none'] : []),
    ...(pinned ? pin : []),
    ...ownSettings(options.words ?? []),
  ];
  return ['-T', ...(identifies ? ['-v'] : []), ...settings.flatMap((setting) => ['-o', setting]), '--', host];
}

/** Each `--ssh-opt` is one of ssh's own words, as in `--ssh-opt=-p --ssh-opt=2222`, or a `Name=value`. */
function ownSettings(given: string[]): string[] {
  const words = [...given];
  const settings: string[] = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const [, letter = 'o', attached = word] = /^-([opil]) ?(.*)$/s.exec(word) ?? [];
    const setting = { o: '', p: 'Port=', i: 'IdentityFile=', l: 'User=' }[letter] + (attached || words.shift() || '');
    if (!SAFE_OPTIONS.test(setting)) throw usageError(`--ssh-opt does not take "${setting}". Put it in ~/.ssh/config.`);
    settings.push(setting);
  }
  return settings;
}
