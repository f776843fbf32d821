import { refreshTask } from '../../api/checkpoints/tasks.ts';
import type { Context } from '../../host/context.ts';
import { commandFrom } from '../../workspace/identity.ts';
import { consentFrom, report } from '../change-plan.ts';
import type { Invocation } from '../flags.ts';
import { namedTask } from '../target.ts';

/** It writes only to the task's copy and can be undone, so it does not ask. */
export async function run(context: Context, invocation: Invocation): Promise<number> {
  const task = namedTask(context, invocation, '--refresh');
  return report(context, await refreshTask(context, task, { ...consentFrom(invocation), confirm: undefined }), {
    written: `Refreshed. ${commandFrom(context, task)} --undo takes it back.`,
    nothing: 'The workspace has nothing new for the task.',
  });
}
