import { isatty } from 'node:tty';
import { HEADLESS_FLAGS, hasFlag } from '../agents/arguments.ts';
import type { Asking } from '../api/planning/approvals.ts';
import type { LaunchOptions } from '../api/planning/index.ts';
import type { Setting } from '../config/file.ts';
import { type Context, physicalPath } from '../host/context.ts';
import type { LaunchCommand } from '../plan/types.ts';
import { SandyError } from '../shared/errors.ts';
import { commaList } from '../shared/text.ts';
import { runState } from '../supervisor/run-record.ts';
import { locateWorkspace, type Workspace } from '../workspace/identity.ts';
import { type MountRequest, parseMount } from '../workspace/mounts.ts';
import type { Invocation } from './flags.ts';

/** The flags that stand for a setting. */
const SETTING_FLAGS: Record<string, string> = {
  '--agent': 'SANDY_AGENT',
  '--publish': 'SANDY_PORTS',
  '-v': 'SANDY_VERBOSE',
};

const ASKING: Asking = {
  ask: async (question) => (await import('./prompt.ts')).confirm(question),
  askAccess: async (question) => (await import('./prompt.ts')).askAccess(question),
};

/** What the command line asks of a launch. */
export function launchOptions(context: Context, invocation: Invocation): LaunchOptions {
  const { flags, rest } = invocation;
  const command = launchCommand(invocation);
  const settings = [...flags].flatMap(([flag, text]): Setting[] => {
    const name = SETTING_FLAGS[flag];
    return name ? [{ name, text, origin: flag }] : [];
  });
  const workspace = locateWorkspace(context, flags.get('--workspace'));
  requireMounted(context, workspace, mountsGiven(context, invocation));
  const mounts = mountsGiven(context, invocation).map(({ path, readOnly }) => `${path}:${readOnly ? 'ro' : 'rw'}`);
  if (mounts.length > 0) settings.push({ name: 'SANDY_MOUNTS', text: mounts.join(','), origin: '--mount' });
  return {
    workspace,
    request: {
      command,
      agentArgs: rest,
      newSession: flags.has('--new'),
      daemon: flags.has('--start'),
      remote: flags.has('--remote'),
    },
    settings,
    rebuild: flags.has('--rebuild'),
    ...(command.kind !== 'headless' && isatty(0) && isatty(2) && ASKING),
  };
}

/** A relative path starts from the current folder, which a restart in the background no longer knows. */
function mountsGiven({ userHome }: Context, { flags }: Invocation): MountRequest[] {
  return commaList(flags.get('--mount') ?? '').map((text) => parseMount(text, '.', userHome));
}

/** A command that joins a live sandbox would otherwise go without its folders, in silence. */
function requireMounted({ home }: Context, { name }: Workspace, wanted: MountRequest[]): void {
  const { holder, record } = wanted.length > 0 ? runState(home, name) : {};
  if (!holder?.alive || !record) return;
  const isThere = ({ path, readOnly }: MountRequest): boolean =>
    record.plan.mounts.some((it) => it.kind === 'bind' && it.source === physicalPath(path) && it.readOnly === readOnly);
  const missing = wanted.find((mount) => !isThere(mount));
  if (missing)
    throw new SandyError(
      'sandbox_busy',
      `The running sandbox cannot take the mount ${missing.path}.`,
      'End it, then launch with --mount.',
    );
}

function launchCommand({ flags, rest, exec }: Invocation): LaunchCommand {
  if (flags.has('--exec')) return { kind: 'exec', argv: exec };
  if (flags.has('--shell')) return { kind: 'exec', argv: ['bash'] };
  // A server needs no tmux, unless it is to stay in the background.
  if (flags.has('--remote') && !flags.has('--start')) return { kind: 'headless' };
  return { kind: hasFlag(rest, ...HEADLESS_FLAGS) ? 'headless' : 'panes' };
}
