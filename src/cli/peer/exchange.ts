// `sandy-peer --exchange NAME…` is what a paired machine runs here over SSH. It can do nothing but exchange mail.
import { startHandoffs } from '../../handoff/context.ts';
import { answer } from '../../handoff/remote/greeting.ts';
import { Wire } from '../../handoff/remote/wire.ts';
import type { Context } from '../../host/context.ts';
import { errorMessage } from '../../shared/errors.ts';

export async function answerCall(context: Context, names: string[]): Promise<number> {
  const { log, home } = context;
  if (names.length === 0 || !names.every((name) => /^\w[\w.-]{0,63}$/.test(name))) {
    log.error(
      '--exchange needs the name of the machine that calls.',
      'In authorized_keys, write: command="sandy-peer --exchange NAME"',
    );
    return 2;
  }
  // stderr goes to the caller, which must not learn of damage to other mail. `sandy --handoffs` names that.
  const open = (): ReturnType<typeof startHandoffs> =>
    startHandoffs({ sandyHome: home, actor: `ssh:${names[0]}`, report: () => undefined });
  try {
    await answer(context, names, new Wire(process.stdin, process.stdout), open);
    await new Promise((written) => process.stdout.write('', written));
    return 0;
  } catch (error) {
    log.error(`The exchange failed here: ${errorMessage(error)}`, '');
    return 1;
  }
}
