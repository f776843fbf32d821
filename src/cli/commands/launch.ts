import { joinOrLaunch, launch } from '../../api/launch.ts';
import type { Context } from '../../host/context.ts';
import { warnOfTypos } from '../did-you-mean.ts';
import { rehearse } from '../dry-run.ts';
import type { Invocation } from '../flags.ts';
import { launchOptions } from '../launch-options.ts';
import { publishLive } from './publish.ts';

export async function run(context: Context, invocation: Invocation): Promise<number> {
  if (invocation.flags.has('--dry-run')) return rehearse(context, invocation);
  if (invocation.flags.has('--publish') && (await publishLive(context, invocation))) return 0;
  warnOfTypos(context, invocation);
  const options = launchOptions(context, invocation);
  const { command } = options.request;
  return command.kind === 'exec' ? joinOrLaunch(context, options, command.argv) : launch(context, options);
}
