import { Overview } from '../../api/overview.ts';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { sleep } from '../../shared/waiting.ts';
import { catchSignals } from '../signals.ts';
import { hasTerminal } from '../terminal/tty.ts';

export async function run(context: Context): Promise<number> {
  if (!hasTerminal() || context.env.TERM === 'dumb')
    throw new SandyError(
      'no_terminal',
      '--top needs a terminal that can move its cursor.',
      'Use sandy --list, or for a script sandy --print-state.',
    );
  const overview = new Overview(context);
  // Once the requests have left, the supervisors answer while the UI library loads.
  await sleep(2);
  const { Dashboard } = await import('../top/dashboard.ts');
  await new Dashboard(context, overview).run(catchSignals());
  return 0;
}
