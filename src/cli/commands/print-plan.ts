import { planLaunch } from '../../api/planning/index.ts';
import type { Context } from '../../host/context.ts';
import { prettyJson } from '../../shared/json.ts';
import type { Invocation } from '../flags.ts';
import { launchOptions } from '../launch-options.ts';
import { printJson } from '../output.ts';

export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { plan, secrets } = await planLaunch(context, {
    ...launchOptions(context, invocation),
    ask: undefined,
    preview: true,
  });
  const { host, guest } = secrets;
  const names = [host, guest.env, ...Object.values(guest.agents).map(({ env }) => env)].flatMap(Object.keys);
  printJson(prettyJson({ ...plan, secrets: Object.fromEntries(names.map((name) => [name, '[redacted]'])) }));
  return 0;
}
