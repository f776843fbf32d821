import { attach } from '../../api/background/attach.ts';
import type { Context } from '../../host/context.ts';
import { commandFor } from '../../store/identity.ts';
import { locateSandbox } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';
import { NOT_RUNNING, noBackgroundSandbox } from '../no-background.ts';
import { catchSignals } from '../signals.ts';
import { refuseSubdirectory } from '../target.ts';
import { terminal } from '../terminal/index.ts';

const STATUS = { ended: 0, detached: 3 };

export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  const { sandbox } = locateSandbox(context, flags.get('--workspace'), flags.get('--task'));
  const outcome = await attach(context, sandbox, terminal, catchSignals());
  if (outcome === 'none') {
    refuseSubdirectory(context, invocation, sandbox, NOT_RUNNING);
    throw noBackgroundSandbox(context, sandbox, `Start one with ${commandFor(sandbox)} --start.`);
  }
  if (outcome === 'detached')
    context.log.info(`Detached. The agent goes on; ${commandFor(sandbox)} --attach brings it back.`);
  return STATUS[outcome];
}
