import { relative, resolve } from 'node:path';
import { acceptChanges } from '../../api/accept.ts';
import type { Context } from '../../host/context.ts';
import { statusLetter } from '../../protection/pending.ts';
import type { Proposal } from '../../protection/proposals.ts';
import { printable, printableLines } from '../../shared/text.ts';
import type { Invocation } from '../flags.ts';
import { confirmPlan } from '../prompt.ts';
import { nearestSandbox } from '../target.ts';

/** `--accept [PATH…]`. */
export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags, rest } = invocation;
  const given = flags.get('--workspace');
  const sandbox = nearestSandbox(context, invocation);
  const dry = flags.has('--dry-run');
  const { proposals, accepted } = await acceptChanges(context, sandbox, {
    paths: rest.map((path) => ({ path: resolve(given ? sandbox.workspace : '.', path), given: path })),
    dry,
    decide: (all) => showAndConfirm(context, invocation, sandbox.workspace, all),
  });
  const count = proposals.filter(({ applies }) => applies).length;
  if (accepted) process.stdout.write(`Accepted ${count} ${count === 1 ? 'change' : 'changes'}.\n`);
  return count === proposals.length || dry ? 0 : 1;
}

function showAndConfirm(
  context: Context,
  invocation: Invocation,
  workspace: string,
  proposals: Proposal[],
): Promise<boolean> {
  const title = ({ change }: Proposal): string => `${statusLetter(change)} ${relative(workspace, change.path)}`;
  for (const proposal of proposals) {
    const patch = printableLines(proposal.patch.replaceAll('\t', '    ').replaceAll('\r\n', '\n'));
    const remark = proposal.remark ? `${printable(proposal.remark)}\n` : '';
    process.stdout.write(`=== ${printable(title(proposal))}\n${remark}${patch}\n`);
  }
  return confirmPlan(context, invocation, {
    heading: 'Programs on the host may run what these files say. To accept:',
    items: proposals.filter(({ applies }) => applies).map(title),
    nothing: proposals.length > 0 ? 'sandy can take none of these.' : 'No change to a protected file waits.',
  });
}
