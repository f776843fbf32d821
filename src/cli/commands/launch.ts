import type { Context } from '../../host/context.ts';
import { launch } from '../../session/launch.ts';
import type { Invocation } from '../flags.ts';
import { launchOptions } from '../launch-options.ts';

export function run(context: Context, invocation: Invocation): Promise<number> {
  return launch(context, launchOptions(context, invocation));
}
