import { existsSync } from 'node:fs';
import { recordPair } from '../../handoff/pairs.ts';
import { settleAll } from '../../handoff/settle.ts';
import { type Context, physicalPath } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { expandTilde } from '../../shared/paths.ts';
import { locateWorkspace } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';
import { openAsOperator } from './handoffs.ts';

/** `--pair DIR` and `--unpair DIR`. */
export function run(context: Context, { flags }: Invocation): number {
  const { home, log, userHome } = context;
  const here = locateWorkspace(context, flags.get('--workspace')).path;
  const pairing = flags.get('--pair');
  // A workspace that is gone can still be unpaired.
  const there = pairing
    ? locateWorkspace(context, pairing).path
    : physicalPath(expandTilde(flags.get('--unpair') ?? '', userHome));
  if (here === there) {
    throw new SandyError(
      'invalid_argument',
      `${here} is on both ends.`,
      'Run this in one workspace, and name the other.',
    );
  }
  if (pairing) {
    recordPair(home, here, there, 'paired');
    log.info(`Paired ${here} with ${there}.\nThis takes effect at each one's next launch.`);
    return 0;
  }

  recordPair(home, here, there, 'unpaired');
  log.info(`Unpaired ${here} from ${there}.\nNothing more passes between them, and what was waiting is cancelled.`);
  if (!existsSync(there)) log.warn(`${there} does not exist. Check the path, unless you removed that workspace.`);
  const faults = new Set<string>();
  const office = openAsOperator(context, faults);
  if (office) settleAll(office);
  for (const fault of faults) log.warn(fault);
  return 0;
}
