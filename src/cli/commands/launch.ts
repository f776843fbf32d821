import type { Context } from '../../host/context.ts';
import { launch } from '../../session/launch.ts';
import type { Invocation } from '../flags.ts';
import { launchOptions } from '../launch-options.ts';
import { publishLive } from './publish.ts';

export async function run(context: Context, invocation: Invocation): Promise<number> {
  if (invocation.flags.has('--publish') && (await publishLive(context, invocation))) return 0;
  return launch(context, launchOptions(context, invocation));
}
