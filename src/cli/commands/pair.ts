import { pairWorkspaces, unpairWorkspaces } from '../../api/handoffs.ts';
import type { Context } from '../../host/context.ts';
import type { Invocation } from '../flags.ts';

/** `--pair DIR` and `--unpair DIR`. */
export function run(context: Context, { flags }: Invocation): number {
  const pairing = flags.get('--pair');
  if (pairing) {
    const [here, there] = pairWorkspaces(context, flags.get('--workspace'), pairing);
    context.log.info(`Paired ${here} with ${there}.\nThis takes effect at each one's next launch.`);
  } else {
    const [here, there] = unpairWorkspaces(context, flags.get('--workspace'), flags.get('--unpair') ?? '');
    context.log.info(
      `Unpaired ${here} from ${there}.\nNothing more passes between them, and what was waiting is cancelled.`,
    );
  }
  return 0;
}
