import { previewLaunch } from '../api/launch.ts';
import type { Context } from '../host/context.ts';
import { shellWord } from '../shared/text.ts';
import { placeOf } from '../store/identity.ts';
import { commandFrom } from '../workspace/identity.ts';
import { warnOfTypos } from './did-you-mean.ts';
import type { Invocation } from './flags.ts';
import { launchOptions } from './launch-options.ts';

/** `--dry-run` for a launch: checks the settings as the launch would, and says what it would do. */
export async function rehearse(context: Context, invocation: Invocation): Promise<number> {
  warnOfTypos(context, invocation);
  const options = launchOptions(context, invocation);
  const { plan } = await previewLaunch(context, options);
  const { command, guest, sandbox } = plan;
  const agents = guest.agents.slice(0, command.kind === 'headless' ? 1 : undefined).map(({ name }) => name);
  const words = command.kind === 'exec' ? command.argv : [agents.join(','), ...invocation.rest];
  const action = invocation.flags.has('--build-only')
    ? `build or install what ${agents.join(',')} needs for`
    : `run ${words.map(shellWord).join(' ')} ${plan.daemon ? 'in the background, ' : ''}in the sandbox of`;
  context.log.info(
    `Dry run: would ${action} ${placeOf(sandbox)}.\nNothing ran. ${commandFrom(context, sandbox)} --print-plan shows the whole plan.`,
  );
  return 0;
}
