import { existsSync } from 'node:fs';
import type { Context } from '../../host/context.ts';
import { installCommand } from '../../host/system-packages.ts';
import { SandyError } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { PLATFORM } from '../../shared/platform.ts';
import { type Argv, findProgram, run } from '../../shared/run.ts';
import { type Bubblewrap, outerCommand } from './bubblewrap.ts';
import { hasSeccompFilter } from './seccomp.ts';
import { SYSTEM_PATH } from './system-view.ts';

const APPARMOR_SWITCH = 'kernel.apparmor_restrict_unprivileged_userns';
const STOCK_PROFILE = 'bwrap-userns-restrict';
/** bubblewrap fails if any of the host's mounts goes while it starts, as one does whenever a container ends. */
const LOST_MOUNT = /Unable to apply mount flags.*(Invalid argument|No such file or directory)/;
const MAX_TRIES = 5;

/** The programs that the native engine needs and this machine lacks. All but bubblewrap run inside. */
export function missingPrograms({ env }: Context): string[] {
  if (hasOwnLayout(env)) return [];
  const inside = ['tmux', 'script', 'bash'].filter((name) => !findProgram(name, `${env.PATH}:${SYSTEM_PATH}`));
  return [...(findProgram('bwrap', env.PATH) ? [] : ['bwrap']), ...inside];
}

/** bash is installed, but not where every script expects it. No package mends that. */
function hasOwnLayout(env: NodeJS.ProcessEnv): boolean {
  return !findProgram('bash', '/bin') && findProgram('bash', env.PATH) !== undefined;
}

/** Makes the two namespaces for real, since many settings can forbid them. */
export async function probeBubblewrap(context: Context): Promise<Bubblewrap | SandyError> {
  if (!PLATFORM.runsLinuxPrograms || !hasSeccompFilter(process.arch)) {
    return new SandyError(
      'engine_unavailable',
      'The native engine runs only on Linux, on x64 or arm64.',
      'Use Docker or Podman.',
    );
  }
  if (hasOwnLayout(context.env)) {
    return new SandyError(
      'engine_unavailable',
      'The native engine builds its sandbox from /usr and /bin, and this system has no /bin/bash, as on NixOS and Guix.',
      'Use Docker or Podman.',
    );
  }
  const missing = missingPrograms(context);
  const path = findProgram('bwrap', context.env.PATH);
  if (!path || missing.length > 0) {
    const command = installCommand(context, missing)?.shown ?? `install ${missing.join(' and ')}`;
    return new SandyError('engine_unavailable', `The native engine needs ${missing.join(' and ')}.`, `Run: ${command}`);
  }
  const inner = [path, '--unshare-user', '--unshare-pid', '--ro-bind', '/', '/', '--proc', '/proc', path, '--help'];
  const command: Argv = [...outerCommand({ path }, process.getuid?.() === 0), ...inner];
  for (let tries = 1; ; tries++) {
    const { status, stdout, stderr } = await run(command, { env: { PATH: SYSTEM_PATH }, cwd: '/' });
    if (status === 0)
      return { path, hasTmpfsSize: stdout.includes('--size'), hasDisableUserns: stdout.includes('--disable-userns') };
    if (tries === MAX_TRIES || !LOST_MOUNT.test(stderr)) return namespacesForbidden(path, stderr.trim());
  }
}

export function namespacesForbidden(
  bwrap: string,
  complaint: string,
  sysctl = readSysctl,
  profiles = '/etc/apparmor.d',
): SandyError {
  const cause = `bubblewrap cannot make user namespaces here: ${complaint}`;
  if (sysctl(APPARMOR_SWITCH) === '1') {
    const profile = `abi <abi/4.0>, profile sandy-bwrap ${bwrap} flags=(unconfined) { userns, }`;
    const allow = `echo '${profile}' | sudo tee ${profiles}/sandy-bwrap && sudo apparmor_parser -r ${profiles}/sandy-bwrap`;
    const stock = `${profiles}/${STOCK_PROFILE}`;
    // A second profile for the same program would conflict with that one, so it has to go first.
    if (existsSync(stock) && !existsSync(`${profiles}/disable/${STOCK_PROFILE}`)) {
      return new SandyError(
        'engine_unavailable',
        `${cause}. The AppArmor profile ${STOCK_PROFILE}, as on Ubuntu 25.04 and later, denies capabilities to what bubblewrap starts, and sandy starts a second bubblewrap.`,
        `Use Docker or Podman, or replace that profile, for every user of bubblewrap: sudo ln -s ${stock} ${profiles}/disable/ && sudo apparmor_parser -R ${stock} && ${allow}`,
      );
    }
    return new SandyError(
      'engine_unavailable',
      `${cause}. AppArmor restricts them (${APPARMOR_SWITCH}=1), as on Ubuntu 24.04 and later.`,
      `Allow them for bubblewrap: ${allow}`,
    );
  }
  const off = ['kernel.unprivileged_userns_clone', 'user.max_user_namespaces'].find((name) => sysctl(name) === '0');
  return new SandyError(
    'engine_unavailable',
    cause,
    off
      ? `Turn them on: sudo sysctl ${off}=${off.startsWith('user.') ? 15000 : 1}`
      : 'Inside a container, start that container with user namespaces allowed. Else use Docker or Podman.',
  );
}

function readSysctl(name: string): string | undefined {
  return readText(`/proc/sys/${name.replace('.', '/')}`)?.trim();
}
