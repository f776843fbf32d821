import { attach } from '../../api/background/attach.ts';
import type { Context } from '../../host/context.ts';
import { catchSignals } from '../../host/interruption.ts';
import { locateWorkspace } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';

const STATUS = { ended: 0, detached: 3, none: 4 };

export async function run(context: Context, { flags }: Invocation): Promise<number> {
  const workspace = locateWorkspace(context, flags.get('--workspace'));
  const outcome = await attach(context, workspace, catchSignals());
  if (outcome === 'none')
    context.log.error(`No background sandbox runs in ${workspace.path}.`, 'Start one with sandy --start.');
  if (outcome === 'detached') context.log.info('Detached. The agent goes on; sandy --attach brings it back.');
  return STATUS[outcome];
}
