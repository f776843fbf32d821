import { exchangeWith, pair, unpair } from '../../api/pairs.ts';
import { addressOf } from '../../handoff/format/address.ts';
import type { Context } from '../../host/context.ts';
import type { Invocation } from '../flags.ts';
import { catchSignals } from '../signals.ts';

/** `--pair DIR` and `--unpair DIR`. */
export async function run(context: Context, { flags }: Invocation): Promise<number> {
  const { log } = context;
  const request = {
    workspace: flags.get('--workspace'),
    task: flags.get('--task'),
    other: flags.get('--pair') ?? flags.get('--unpair') ?? '',
    incoming: flags.has('--incoming'),
  };
  if (flags.has('--unpair')) {
    for (const { here, there } of unpair(context, request))
      log.info(
        `Unpaired ${addressOf(here)} from ${addressOf(there)}.\nNothing more passes between them, and what was waiting is cancelled.`,
      );
    return 0;
  }
  const made = pair(context, request);
  const { host } = made.there;
  log.info(
    `Paired ${addressOf(made.here)} with ${addressOf(made.there)}.\nThis takes effect at each one's next launch.`,
  );
  if (host && made.incoming) log.info(`This machine never dials ${host}. Mail moves when that one calls.`);
  else if (host) {
    const [problem] = await exchangeWith(context, [made], catchSignals());
    if (problem)
      log.warn(`${problem}\nMail waits until that is mended. If ${host} is the one to dial, pair with --incoming.`);
    else log.info(`${host} answers, and has paired its end too.`);
  }
  return 0;
}
