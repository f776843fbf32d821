import { isatty } from 'node:tty';
import { HEADLESS_FLAGS, hasFlag } from '../agents/arguments.ts';
import { requireLiveMounts } from '../api/join.ts';
import type { LaunchOptions } from '../api/planning/index.ts';
import type { Setting } from '../config/file.ts';
import type { Context } from '../host/context.ts';
import type { LaunchCommand } from '../plan/types.ts';
import { commaList } from '../shared/text.ts';
import { locateSandbox } from '../workspace/identity.ts';
import { type MountRequest, parseMount } from '../workspace/mounts.ts';
import type { Invocation } from './flags.ts';
import { refuseNamesake } from './target.ts';

/** The flags that stand for a setting. */
const SETTING_FLAGS: Record<string, string> = {
  '--agent': 'SANDY_AGENT',
  '--publish': 'SANDY_PORTS',
  '-v': 'SANDY_VERBOSE',
};

/** What the command line asks of a launch. */
export function launchOptions(context: Context, invocation: Invocation): LaunchOptions {
  const { flags, rest } = invocation;
  const command = launchCommand(invocation);
  const settings = [...flags].flatMap(([flag, text]): Setting[] => {
    const name = SETTING_FLAGS[flag];
    return name ? [{ name, text, origin: flag }] : [];
  });
  const { sandbox, workspace } = locateSandbox(context, flags.get('--workspace'), flags.get('--task'));
  refuseNamesake(context, invocation, sandbox);
  requireLiveMounts(context, sandbox, mountsGiven(context, invocation));
  const mounts = mountsGiven(context, invocation).map(({ path, readOnly }) => `${path}:${readOnly ? 'ro' : 'rw'}`);
  if (mounts.length > 0) settings.push({ name: 'SANDY_MOUNTS', text: mounts.join(','), origin: '--mount' });
  return {
    sandbox,
    workspace,
    request: {
      command,
      agentArgs: rest,
      newSession: flags.has('--new'),
      daemon: flags.has('--start'),
      remote: flags.has('--remote'),
      lacksTerminal: !isatty(0) || !isatty(1),
    },
    settings,
    rebuild: flags.has('--rebuild'),
    approve:
      command.kind !== 'headless' && isatty(0) && isatty(2)
        ? async (request) => (await import('./prompt.ts')).askApproval(context, request)
        : undefined,
  };
}

/** A relative path starts from the current folder, which a restart in the background no longer knows. */
function mountsGiven({ userHome, cwd = '/' }: Context, { flags }: Invocation): MountRequest[] {
  return commaList(flags.get('--mount') ?? '').map((text) => parseMount(text, cwd, userHome));
}

function launchCommand({ flags, rest, exec }: Invocation): LaunchCommand {
  if (flags.has('--exec')) return { kind: 'exec', argv: exec };
  if (flags.has('--shell')) return { kind: 'exec', argv: ['bash'] };
  if (flags.has('--acp')) return { kind: 'headless', acp: true };
  // With --remote the agent is a server, which needs no tmux unless it is to stay in the background.
  if (flags.has('--remote') && !flags.has('--start')) return { kind: 'headless' };
  return { kind: hasFlag(rest, ...HEADLESS_FLAGS) ? 'headless' : 'panes' };
}
