import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { catchSignals } from '../signals.ts';
import { hasTerminal } from '../terminal/tty.ts';
import { Dashboard } from '../top/dashboard.ts';

export async function run(context: Context): Promise<number> {
  if (!hasTerminal() || context.env.TERM === 'dumb')
    throw new SandyError(
      'no_terminal',
      '--top needs a terminal that can move its cursor.',
      'Use sandy --list, or for a script sandy --print-state.',
    );
  await new Dashboard(context).run(catchSignals());
  return 0;
}
