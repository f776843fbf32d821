import { erase, erasedPaths, planReset, refuseIfInUse } from '../../api/upkeep/erase.ts';
import { ENGINE_RECORD } from '../../engines/index.ts';
import type { Context } from '../../host/context.ts';
import { SET_ASIDE } from '../../protection/set-aside.ts';
import { SandyError } from '../../shared/errors.ts';
import { sandboxIds, WORKSPACE_RECORD } from '../../store/sandbox-records.ts';
import { locateWorkspace } from '../../workspace/identity.ts';
import { LINK_LISTS } from '../../workspace/symlinks.ts';
import type { Invocation } from '../flags.ts';
import { confirmPlan } from '../prompt.ts';

const ALWAYS_KEPT = [WORKSPACE_RECORD, ENGINE_RECORD, '.handoff-enabled', SET_ASIDE];
const APPROVALS = [...Object.values(LINK_LISTS), 'allowed-hosts.json'];

export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { name, path } = locateWorkspace(context, invocation.flags.get('--workspace'));
  if (!sandboxIds(context.home).includes(name))
    throw new SandyError('not_found', `${path} has no sandbox.`, 'See sandy --list.');
  await refuseIfInUse(context, name);
  const erasure = planReset(context, name, [
    ...ALWAYS_KEPT,
    ...(invocation.flags.has('--keep-approvals') ? APPROVALS : []),
  ]);
  const plan = {
    heading: `To reset ${name}, delete:`,
    items: erasedPaths(context, erasure),
    nothing: `${name} is empty already.`,
  };
  if (!(await confirmPlan(context, invocation, plan))) return 0;
  await erase(context, erasure);
  process.stdout.write(`Reset ${name}.\n`);
  return 0;
}
