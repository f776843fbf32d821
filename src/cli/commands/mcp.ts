import { isatty } from 'node:tty';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { locateWorkspace } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';
import { serveMcp } from '../mcp/server.ts';
import { catchSignals } from '../signals.ts';

export async function run(context: Context, { flags, rest }: Invocation): Promise<number> {
  const given = [...(flags.has('--workspace') ? [flags.get('--workspace')] : []), ...rest];
  if (given.length === 0)
    throw new SandyError(
      'invalid_argument',
      '--mcp needs the workspaces that it may use.',
      'For this one, write sandy --mcp .',
    );
  const workspaces = [...new Set(given.map((path) => locateWorkspace(context, path).path))];
  if (isatty(0) || isatty(1))
    throw new SandyError(
      'invalid_argument',
      '--mcp is for another agent, which talks to it over pipes.',
      "Put this command into that agent's list of MCP servers. See docs/many-agents.md.",
    );
  const signal = catchSignals();
  await serveMcp(context, workspaces, signal);
  signal.throwIfAborted();
  return 0;
}
