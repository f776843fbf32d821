import { isatty } from 'node:tty';
import { HEADLESS_FLAGS, hasFlag } from '../agents/arguments.ts';
import type { Setting } from '../config/file.ts';
import type { Context } from '../host/context.ts';
import type { LaunchCommand } from '../plan/types.ts';
import type { LaunchOptions } from '../session/planning.ts';
import { SandyError } from '../shared/errors.ts';
import { locateWorkspace } from '../workspace/identity.ts';
import type { Invocation } from './flags.ts';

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
  if (command.kind === 'exec' && rest.length > 0) {
    throw new SandyError(`sandy does not know ${rest[0]}.`, 'Put the command and all its arguments after --exec.');
  }
  const settings = [...flags].flatMap(([flag, text]): Setting[] => {
    const name = SETTING_FLAGS[flag];
    return name ? [{ name, text, origin: flag }] : [];
  });
  return {
    workspace: locateWorkspace(context, flags.get('--workspace')),
    request: {
      command,
      agentArgs: rest,
      newSession: flags.has('--new'),
      daemon: flags.has('--start'),
      remote: flags.has('--remote'),
    },
    settings,
    rebuild: flags.has('--rebuild'),
    ask: command.kind !== 'headless' && isatty(0) && isatty(2) ? ask : undefined,
  };
}

async function ask(question: string): Promise<boolean> {
  return (await import('./prompt.ts')).confirm(question);
}

function launchCommand({ flags, rest, exec }: Invocation): LaunchCommand {
  if (flags.has('--exec')) return { kind: 'exec', argv: exec };
  if (flags.has('--shell')) return { kind: 'exec', argv: ['bash'] };
  // A server needs no tmux, unless it is to stay in the background.
  if (flags.has('--remote') && !flags.has('--start')) return { kind: 'headless' };
  return { kind: hasFlag(rest, ...HEADLESS_FLAGS) ? 'headless' : 'panes' };
}
