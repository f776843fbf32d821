import { previewLaunch } from '../../api/launch.ts';
import type { Context } from '../../host/context.ts';
import { prettyJson } from '../../shared/json.ts';
import type { Invocation } from '../flags.ts';
import { launchOptions } from '../launch-options.ts';
import { printJson } from '../output.ts';

export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { plan, secrets } = await previewLaunch(context, launchOptions(context, invocation));
  const { host, guest } = secrets;
  const names = [host, guest.env, ...Object.values(guest.agents).map(({ env }) => env)].flatMap(Object.keys);
  printJson(prettyJson({ ...plan, secrets: Object.fromEntries(names.map((name) => [name, '[redacted]'])) }));
  return 0;
}
