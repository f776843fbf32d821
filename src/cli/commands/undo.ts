import { undo } from '../../api/checkpoints/undo.ts';
import type { Context } from '../../host/context.ts';
import { commandFrom } from '../../workspace/identity.ts';
import { consentFrom, report } from '../change-plan.ts';
import type { Invocation } from '../flags.ts';
import { checkpointGiven, nearestSandbox, pathsGiven } from '../target.ts';

/** `--undo [PATH…]`. */
export async function run(context: Context, invocation: Invocation): Promise<number> {
  const sandbox = nearestSandbox(context, invocation);
  const request = {
    paths: pathsGiven(context, invocation, sandbox),
    from: checkpointGiven(invocation),
    turn: invocation.flags.has('--turn'),
    force: invocation.flags.has('--force'),
  };
  return report(context, await undo(context, sandbox, request, consentFrom(invocation)), {
    written: `Undone. A second ${commandFrom(context, sandbox)} --undo takes this back.`,
    nothing: 'Nothing is left to undo there.',
  });
}
