import { allUsage, sandboxUsage } from '../../api/usage.ts';
import type { Context } from '../../host/context.ts';
import { prettyJson } from '../../shared/json.ts';
import { table } from '../../shared/table.ts';
import { printable } from '../../shared/text.ts';
import type { AgentUsage, SandboxUsage } from '../../store/schemas/usage-types.ts';
import { knownSandbox } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';
import { printJson } from '../output.ts';

const HEADING = ['AGENT', 'MODEL', 'REQUESTS', 'INPUT', 'CACHE READ', 'CACHE WRITE', 'OUTPUT', 'TOTAL'];

/** `--usage`: of every sandbox, or of one workspace's. */
export async function run(context: Context, { flags }: Invocation): Promise<number> {
  const [workspace, task] = [flags.get('--workspace'), flags.get('--task')];
  const found =
    workspace || task
      ? [await sandboxUsage(context, knownSandbox(context, workspace, task).id)]
      : await allUsage(context);
  const sandboxes = found.flatMap((usage) => usage ?? []);
  if (flags.has('--json')) printJson(prettyJson({ schema: 1, sandboxes }));
  else if (sandboxes.length === 0) context.log.info('No run has been recorded yet.');
  else process.stdout.write(sandboxes.map(section).join('\n'));
  return 0;
}

function section({
  sandbox,
  workspace,
  task,
  live,
  launched_at,
  token_budget,
  total_tokens,
  agents,
}: SandboxUsage): string {
  const used = `${grouped(total_tokens)}${token_budget === null ? '' : ` of ${grouped(token_budget)}`} tokens`;
  const total = agents.some(({ metered, models }) => metered || models.length > 0) ? used : 'not metered';
  const title = `${workspace ?? sandbox}${task ? `, task ${task}` : ''} (${live ? 'live since' : 'last run'} ${launched_at}): ${total}`;
  return `${[printable(title), ...table([HEADING, ...agents.flatMap(rows)])].join('\n  ')}\n`;
}

function rows({ agent, metered, models }: AgentUsage): string[][] {
  if (models.length === 0) return [[agent, metered ? 'no requests' : 'not metered']];
  const counted = models.map((row) => [
    agent,
    row.model,
    grouped(row.requests) + (row.estimated_requests > 0 ? ` (${grouped(row.estimated_requests)} estimated)` : ''),
    ...[row.input_tokens, row.cache_read_tokens, row.cache_write_tokens, row.output_tokens, row.total_tokens].map(
      grouped,
    ),
  ]);
  return metered ? counted : [...counted, [agent, 'others: not metered']];
}

function grouped(count: number): string {
  return count.toLocaleString('en-US');
}
