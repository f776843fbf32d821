import { erase, erasedPaths, orphanedSandboxes, planRemoval, requireRemovable } from '../../api/upkeep/erase.ts';
import type { Context } from '../../host/context.ts';
import { userPath } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { identifySandbox } from '../../store/identity.ts';
import type { Invocation } from '../flags.ts';
import { confirmPlan } from '../prompt.ts';

const SELECTORS = ['--workspace', '--sandbox', '--orphans'];

export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  if (SELECTORS.filter((name) => flags.has(name)).length > 1) {
    throw new SandyError('invalid_argument', `${SELECTORS.join(', ')} do not go together.`, 'Give one of them.');
  }
  const names = flags.has('--orphans') ? await orphanedSandboxes(context) : [await chosen(context, flags)];
  const erasures = names.map((name) => planRemoval(context, name));
  for (const { name } of erasures.filter(({ isTask }) => isTask))
    context.log.warn(`${name} is a task, and work that was not applied goes with it. --discard checks for that first.`);
  const items = erasures.flatMap((erasure) => erasedPaths(context, erasure));
  if (
    !(await confirmPlan(context, invocation, {
      heading: 'To delete:',
      items,
      nothing: 'No sandbox has lost its workspace.',
    }))
  )
    return 0;
  for (const erasure of erasures) {
    await erase(context, erasure);
    process.stdout.write(`Removed ${erasure.name}.\n`);
  }
  return 0;
}

async function chosen(context: Context, flags: Invocation['flags']): Promise<string> {
  // The workspace itself may be gone.
  const id = flags.get('--sandbox') ?? identifySandbox(userPath(context, flags.get('--workspace') ?? '.')).id;
  await requireRemovable(context, id);
  return id;
}
