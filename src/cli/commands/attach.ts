import { attach } from '../../api/background/attach.ts';
import type { Context } from '../../host/context.ts';
import { locateSandbox } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';
import { catchSignals } from '../signals.ts';
import { terminal } from '../terminal/index.ts';

const STATUS = { ended: 0, detached: 3, none: 4 };

export async function run(context: Context, { flags }: Invocation): Promise<number> {
  const { sandbox } = locateSandbox(context, flags.get('--workspace'));
  const outcome = await attach(context, sandbox, terminal, catchSignals());
  if (outcome === 'none')
    context.log.error(`No background sandbox runs in ${sandbox.workspace}.`, 'Start one with sandy --start.');
  if (outcome === 'detached') context.log.info('Detached. The agent goes on; sandy --attach brings it back.');
  return STATUS[outcome];
}
