import type { Context } from '../../host/context.ts';
import type { SandboxIdentity } from '../../store/identity.ts';
import { openRequest } from '../../supervisor/control/client.ts';
import { subscribe } from '../../supervisor/control/subscription.ts';
import type { SandboxEvent } from '../../supervisor/event-types.ts';
import { showUnread } from '../../supervisor/unread-log.ts';
import { MAX_REATTACHES, TOO_MANY_REATTACHES } from '../foreground.ts';
import { requireLiveRuntime, warnOfUnusedSettings } from '../live-settings.ts';
import type { Terminal } from '../terminal.ts';
import { revive } from './start.ts';
import { settledStatus } from './status.ts';

/** Shows the background agents on the terminal, until they end or the operator detaches. */
export async function attach(
  context: Context,
  sandbox: SandboxIdentity,
  terminal: Terminal,
  signal: AbortSignal,
): Promise<'ended' | 'detached' | 'none'> {
  const isLive = async (): Promise<boolean> => {
    await revive(context, sandbox, signal);
    return (await settledStatus(context, sandbox, signal))?.background === true;
  };
  try {
    if (!(await isLive())) return 'none';
    requireLiveRuntime(context, sandbox);
    terminal.require();
    await warnOfUnusedSettings(context, sandbox);
    // A broken channel is a crash of the guest or of the supervisor. tmux outlives both.
    for (let tries = 0; ; tries++) {
      const left = await attachOnce(context, sandbox, terminal, signal);
      if (!(await isLive())) return 'ended';
      if (!left && tries === MAX_REATTACHES) context.log.warn(TOO_MANY_REATTACHES);
      if (left || tries === MAX_REATTACHES) return 'detached';
    }
  } finally {
    // Last, since tmux takes the whole screen.
    showUnread(context, sandbox.id);
  }
}

async function attachOnce(
  context: Context,
  { id }: SandboxIdentity,
  terminal: Terminal,
  signal: AbortSignal,
): Promise<boolean> {
  const command = terminal.describe('attach');
  const news = await subscribe(context.home, id, { types: ['warning', 'handoff-announced'] });
  const shown = news && show(context, news.events, terminal);
  try {
    const answer = await openRequest(context.home, id, 'run', { command });
    return answer?.reply.started === true && (await terminal.relay(answer.stream, command, signal)) !== undefined;
  } finally {
    news?.destroy();
    await shown;
  }
}

async function show({ log }: Context, events: AsyncIterable<SandboxEvent>, terminal: Terminal): Promise<void> {
  for await (const event of events) {
    if (event.type === 'warning') log.warn(event.text);
    if ('text' in event) terminal.notify(event.text);
  }
}
