import { erase, erasedPaths, planReset } from '../../api/upkeep/erase.ts';
import type { Context } from '../../host/context.ts';
import { locateSandbox } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';
import { confirmPlan } from '../prompt.ts';

export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { sandbox } = locateSandbox(context, invocation.flags.get('--workspace'), invocation.flags.get('--task'));
  const erasure = await planReset(context, sandbox, invocation.flags.has('--keep-approvals'));
  const { name } = erasure;
  const plan = {
    heading: `To reset ${name}, delete its conversations, packages and mailbox:`,
    items: erasedPaths(context, erasure),
    nothing: `${name} is empty already.`,
  };
  if (!(await confirmPlan(context, invocation, plan))) return 0;
  await erase(context, erasure);
  process.stdout.write(`Reset ${name}.\n`);
  return 0;
}
