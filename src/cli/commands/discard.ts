import { discardTask, NOTHING_AT_RISK } from '../../api/checkpoints/tasks.ts';
import type { Context } from '../../host/context.ts';
import type { Invocation } from '../flags.ts';
import { confirmPlan } from '../prompt.ts';
import { namedTask } from '../target.ts';

export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  const task = namedTask(context, invocation, '--discard');
  const decide = async (items: string[]): Promise<boolean> => {
    if (items.length === 0 && !flags.has('--dry-run')) return true;
    const heading = `Only the task ${task.task} has this work, which would be lost:`;
    return confirmPlan(context, invocation, { heading, items, nothing: NOTHING_AT_RISK });
  };
  if (await discardTask(context, task, decide)) process.stdout.write(`Discarded the task ${task.task}.\n`);
  return 0;
}
