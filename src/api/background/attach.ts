import { stderrLog } from '../../cli/context.ts';
import { describeCommand, relayCommand } from '../../cli/terminal/command-stdio.ts';
import type { Context } from '../../host/context.ts';
import { onLines } from '../../shared/json-lines.ts';
import { openRequest } from '../../supervisor/control/socket.ts';
import { type Message, Messages } from '../../supervisor/messages.ts';
import { showUnread } from '../../supervisor/unread-log.ts';
import type { Workspace } from '../../workspace/identity.ts';
import { MAX_REATTACHES, requireTerminal } from '../foreground.ts';
import { revive } from './start.ts';
import { settledStatus } from './status.ts';

/** Shows the background agents on this terminal, until they end or the operator detaches. */
export async function attach(
  context: Context,
  workspace: Workspace,
  signal: AbortSignal,
): Promise<'ended' | 'detached' | 'none'> {
  const isLive = async (): Promise<boolean> => {
    await revive(context, workspace, signal);
    return (await settledStatus(context, workspace, signal))?.background === true;
  };
  try {
    if (!(await isLive())) return 'none';
    requireTerminal();
    // A broken channel is a crash of the guest or of the supervisor. tmux outlives both.
    for (let tries = 0; ; tries++) {
      const left = await attachOnce(context, workspace, signal);
      if (!(await isLive())) return 'ended';
      if (left || tries === MAX_REATTACHES) return 'detached';
    }
  } finally {
    // Last, since tmux takes the whole screen.
    showUnread(context, workspace.name);
  }
}

async function attachOnce({ home }: Context, { name }: Workspace, signal: AbortSignal): Promise<boolean> {
  const command = describeCommand('attach');
  const feed = await openRequest(home, name, 'messages');
  const messages = new Messages(stderrLog());
  const stopNotifying = messages.raiseNotifications();
  if (feed) onLines(feed.stream, 1 << 20, (message) => messages.tell(message as unknown as Message));
  try {
    const answer = await openRequest(home, name, 'run', { command });
    return answer?.reply.started === true && (await relayCommand(answer.stream, command, signal)) !== undefined;
  } finally {
    stopNotifying();
    feed?.stream.destroy();
  }
}
