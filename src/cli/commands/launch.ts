import type { Context } from '../../host/context.ts';
import { joinOrLaunch, launch } from '../../session/launch.ts';
import type { Invocation } from '../flags.ts';
import { launchOptions } from '../launch-options.ts';

export function run(context: Context, invocation: Invocation): Promise<number> {
  const options = launchOptions(context, invocation);
  const { command } = options.request;
  return command.kind === 'exec' ? joinOrLaunch(context, options, command.argv) : launch(context, options);
}
