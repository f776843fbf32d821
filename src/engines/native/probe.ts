import type { Context } from '../../host/context.ts';
import { installCommand } from '../../host/system-packages.ts';
import { SandyError } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { PLATFORM } from '../../shared/platform.ts';
import { findProgram, run } from '../../shared/run.ts';
import { type Bubblewrap, outerCommand } from './bubblewrap.ts';
import { hasFilter } from './system-call-filter.ts';
import { SYSTEM_PATH } from './system-view.ts';

const APPARMOR_SWITCH = 'kernel.apparmor_restrict_unprivileged_userns';

/** The programs that the native engine needs and this machine lacks. All but bubblewrap run inside. */
export function missingPrograms({ env }: Context): string[] {
  const inside = ['tmux', 'script', 'bash'].filter((name) => !findProgram(name, SYSTEM_PATH));
  return [...(findProgram('bwrap', env.PATH) ? [] : ['bwrap']), ...inside];
}

/** Makes the two namespaces for real, since many settings can forbid them. */
export async function probeBubblewrap(context: Context): Promise<Bubblewrap | SandyError> {
  if (!PLATFORM.runsLinuxPrograms || !hasFilter(process.arch)) {
    return new SandyError('The native engine runs only on Linux, on x64 or arm64.', 'Use Docker or Podman.');
  }
  const missing = missingPrograms(context);
  const path = findProgram('bwrap', context.env.PATH);
  if (!path || missing.length > 0) {
    const command = installCommand(context, missing)?.shown ?? `install ${missing.join(' and ')}`;
    return new SandyError(`The native engine needs ${missing.join(' and ')}.`, `Run: ${command}`);
  }
  const inner = [path, '--unshare-user', '--unshare-pid', '--ro-bind', '/', '/', '--proc', '/proc', path, '--help'];
  const { status, stdout, stderr } = await run([...outerCommand({ path }, process.getuid?.() === 0), ...inner], {
    env: { PATH: SYSTEM_PATH },
    cwd: '/',
  });
  if (status !== 0) return namespacesForbidden(path, stderr.trim());
  return { path, hasTmpfsSize: stdout.includes('--size'), hasDisableUserns: stdout.includes('--disable-userns') };
}

export function namespacesForbidden(bwrap: string, complaint: string, sysctl = readSysctl): SandyError {
  const cause = `bubblewrap cannot make user namespaces here: ${complaint}`;
  if (sysctl(APPARMOR_SWITCH) === '1') {
    const profile = `abi <abi/4.0>, profile sandy-bwrap ${bwrap} flags=(unconfined) { userns, }`;
    return new SandyError(
      `${cause}. AppArmor restricts them (${APPARMOR_SWITCH}=1), as on Ubuntu 24.04 and later.`,
      `Allow them for bubblewrap: echo '${profile}' | sudo tee /etc/apparmor.d/sandy-bwrap && sudo apparmor_parser -r /etc/apparmor.d/sandy-bwrap`,
    );
  }
  const off = ['kernel.unprivileged_userns_clone', 'user.max_user_namespaces'].find((name) => sysctl(name) === '0');
  return new SandyError(
    cause,
    off
      ? `Turn them on: sudo sysctl ${off}=${off.startsWith('user.') ? 15000 : 1}`
      : 'Inside a container, start that container with user namespaces allowed. Else use Docker or Podman.',
  );
}

function readSysctl(name: string): string | undefined {
  return readText(`/proc/sys/${name.replace('.', '/')}`)?.trim();
}
