import { applyTask, branchTask } from '../../api/checkpoints/tasks.ts';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { commandFrom } from '../../workspace/identity.ts';
import { consentFrom, report } from '../change-plan.ts';
import type { Invocation } from '../flags.ts';
import { namedTask, pathsGiven } from '../target.ts';

/** `--apply [PATH…]` and `--branch`. */
export async function run(context: Context, invocation: Invocation): Promise<number> {
  const asBranch = invocation.flags.has('--branch');
  const task = namedTask(context, invocation, asBranch ? '--branch' : '--apply');
  const paths = pathsGiven(context, invocation, task);
  const consent = consentFrom(invocation);
  const next = paths.length > 0 ? '--diff shows what is left in the task' : '--discard removes the task';
  if (!asBranch)
    return report(context, await applyTask(context, task, paths, consent), {
      written: `Applied. ${commandFrom(context, { workspace: task.workspace })} --undo takes it back, and ${commandFrom(context, task)} ${next}.`,
      nothing: 'Nothing new to apply.',
    });
  if (paths.length > 0)
    throw new SandyError('invalid_argument', "A branch has all of a task's work.", 'Leave the paths out.');
  // A new branch touches no file and no other branch, so there is nothing to ask.
  return report(context, await branchTask(context, task, { ...consent, confirm: undefined }), {
    written: 'Delivered. No file of the workspace was touched.',
    nothing: 'Nothing new to deliver.',
  });
}
