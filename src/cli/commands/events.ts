import { askUntilAnswered, reviveIfOrphaned } from '../../api/join.ts';
import { notRunning } from '../../api/network.ts';
import type { Context } from '../../host/context.ts';
import { interruption } from '../../shared/waiting.ts';
import { commandFor } from '../../store/identity.ts';
import { subscribe } from '../../supervisor/control/subscription.ts';
import { withDeadline } from '../deadline.ts';
import type { Invocation } from '../flags.ts';
import { printLines } from '../output.ts';
import { nearestSandbox } from '../target.ts';
import { STATUS } from './wait.ts';

/** Prints the events that the supervisor still has, then each new one, until the sandbox ends. */
export function run(context: Context, invocation: Invocation): Promise<number> {
  const sandbox = nearestSandbox(context, invocation);
  const show = async (signal: AbortSignal): Promise<number> => {
    await reviveIfOrphaned(context, sandbox, signal);
    const news = await askUntilAnswered(context, sandbox, signal, () =>
      subscribe(context.home, sandbox.id, { after: 0 }),
    );
    if (!news) {
      const { message, fix } = notRunning(sandbox, `Start one with ${commandFor(sandbox)} --start.`);
      context.log.error(message, fix);
      return STATUS.exited;
    }
    void interruption(signal).then(news.destroy);
    await printLines(news.events, JSON.stringify);
    signal.throwIfAborted();
    return 0;
  };
  return withDeadline(invocation, () => 'The sandbox goes on.', show);
}
