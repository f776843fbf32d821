import { allowHosts } from '../../api/network.ts';
import type { Context } from '../../host/context.ts';
import { commaList } from '../../shared/text.ts';
import { locateSandbox } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';
import { refuseSubdirectory } from '../target.ts';

/** `--allow HOST[:PORT] [--save]`. */
export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  const { sandbox } = locateSandbox(context, flags.get('--workspace'), flags.get('--task'));
  refuseSubdirectory(context, invocation, sandbox);
  const given = flags.get('--allow') ?? '';
  const save = flags.has('--save');
  const { entries, isLive } = await allowHosts(
    context,
    sandbox,
    commaList(given).length > 0 ? commaList(given) : [given],
    save,
  );
  const when = !save ? 'until this sandbox ends' : `${isLive ? 'now and ' : ''}in later launches of this workspace`;
  context.log.info(`Allowed ${entries.join(', ')} ${when}.`);
  return 0;
}
