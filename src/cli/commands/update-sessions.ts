import type { Candidate } from '../../api/background/update.ts';
import { prepareUpdates } from '../../api/background/update.ts';
import type { Context } from '../../host/context.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { table } from '../../shared/table.ts';
import { printable } from '../../shared/text.ts';
import { locateSandbox } from '../../workspace/identity.ts';
import { type Invocation, WHICH } from '../flags.ts';
import { confirmPlan } from '../prompt.ts';
import { catchSignals } from '../signals.ts';

type Row = Candidate & { idle: number | undefined; action: string };

const RESTART = 'restart (stale)';

/** Scripts match the count of sessions, the actions, the dry run's last line and the three totals. */
export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  const minIdle = parseIdleFor(flags.get('--idle-for'));
  const isIdle = (minutes: number | undefined): boolean => minIdle === 0 || (minutes ?? 0) >= minIdle;
  const only = WHICH.some((name) => flags.has(name))
    ? locateSandbox(context, flags.get('--workspace'), flags.get('--task')).sandbox
    : undefined;
  const rows = await assess(context, invocation, only?.id, isIdle);
  process.stdout.write(
    `Found ${rows.length} daemon session(s)${only ? ` (scoped to ${printable(only.workspace)})` : ''}.\n`,
  );
  const due = rows.filter(({ action }) => action === RESTART);
  const cells = rows.map(({ sandbox, stale, idle, action }) => [
    sandbox.id,
    sandbox.workspace,
    stale === undefined ? '?' : stale ? 'yes' : 'no',
    String(idle ?? '?'),
    action,
  ]);
  if (rows.length > 0)
    process.stdout.write(`${table([['SESSION', 'WORKSPACE', 'STALE', 'IDLE(m)', 'ACTION'], ...cells]).join('\n')}\n`);
  const plan = { heading: 'To restart:', items: due.map(({ sandbox }) => sandbox.id), nothing: 'Nothing to restart.' };
  const goesAhead = await confirmPlan(context, invocation, plan);
  if (flags.has('--dry-run'))
    process.stdout.write(`--dry-run: no sessions restarted (${due.length} restart candidate(s)).\n`);
  if (!goesAhead) return 0;

  let [restarted, failed] = [0, 0];
  for (const { sandbox, idleMinutes, restart } of due) {
    try {
      if (!isIdle(await idleMinutes())) continue;
      await restart();
      restarted++;
    } catch (error) {
      if (error instanceof SandyError && error.exitCode > 128) throw error;
      failed++;
      context.log.error(`${sandbox.id}: ${errorMessage(error)}`, (error as SandyError).fix);
    }
  }
  const totals = [`Restarted: ${restarted}`, `Skipped: ${rows.length - restarted - failed}`, `Failed: ${failed}`];
  // Scripts look for them on one line, and for each on a line of its own.
  process.stdout.write(`${[totals.join('  '), ...totals].join('\n')}\n`);
  return failed > 0 ? 1 : 0;
}

async function assess(
  context: Context,
  { flags }: Invocation,
  only: string | undefined,
  isIdle: (minutes?: number) => boolean,
): Promise<Row[]> {
  const options = { only, rebuild: flags.has('--rebuild'), dry: flags.has('--dry-run') };
  const rows: Row[] = [];
  for await (const candidate of prepareUpdates(context, options, catchSignals())) {
    const idle = await candidate.idleMinutes();
    const action =
      candidate.stale === undefined
        ? 'skip (build failed)'
        : !candidate.stale
          ? 'skip (current)'
          : isIdle(idle)
            ? RESTART
            : 'skip (busy)';
    if (action !== RESTART) candidate.close();
    rows.push({ ...candidate, idle, action });
  }
  return rows;
}

function parseIdleFor(text: string | undefined): number {
  if (text === undefined) return 0;
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new SandyError(
    'invalid_argument',
    `--idle-for takes a positive number of minutes, not "${text}".`,
    'For instance: --idle-for 30',
  );
}
