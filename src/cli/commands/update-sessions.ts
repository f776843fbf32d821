import { type Candidate, idleMinutes, prepareUpdate } from '../../api/background/update.ts';
import { survey } from '../../api/upkeep/survey.ts';
import type { Context } from '../../host/context.ts';
import { catchSignals } from '../../host/interruption.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { table } from '../../shared/table.ts';
import { printable } from '../../shared/text.ts';
import { locateWorkspace } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';
import { confirmPlan } from '../prompt.ts';

type Row = Candidate & { name: string; idle: number | undefined; action: string };

const RESTART = 'restart (stale)';

/** Scripts match the count of sessions, the actions, the dry run's last line and the three totals. */
export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  const minIdle = parseIdleFor(flags.get('--idle-for'));
  const isIdle = (minutes: number | undefined): boolean => minIdle === 0 || (minutes ?? 0) >= minIdle;
  const only = flags.has('--workspace') ? locateWorkspace(context, flags.get('--workspace')) : undefined;
  const rows = await assess(context, invocation, only?.name, isIdle);
  process.stdout.write(
    `Found ${rows.length} daemon session(s)${only ? ` (scoped to ${printable(only.path)})` : ''}.\n`,
  );
  const due = rows.filter(({ action }) => action === RESTART);
  const cells = rows.map(({ name, record, stale, idle, action }) => [
    name,
    record.plan.workspace.path,
    stale === undefined ? '?' : stale ? 'yes' : 'no',
    String(idle ?? '?'),
    action,
  ]);
  if (rows.length > 0)
    process.stdout.write(`${table([['SESSION', 'WORKSPACE', 'STALE', 'IDLE(m)', 'ACTION'], ...cells]).join('\n')}\n`);
  const plan = { heading: 'To restart:', items: due.map(({ name }) => name), nothing: 'Nothing to restart.' };
  const goesAhead = await confirmPlan(context, invocation, plan);
  if (flags.has('--dry-run'))
    process.stdout.write(`--dry-run: no sessions restarted (${due.length} restart candidate(s)).\n`);
  if (!goesAhead) return 0;

  let [restarted, failed] = [0, 0];
  for (const { name, restart } of due) {
    try {
      if (!isIdle(await idleMinutes(context, name))) continue;
      await restart();
      restarted++;
    } catch (error) {
      if (error instanceof SandyError && error.exitCode > 128) throw error;
      failed++;
      context.log.error(`${name}: ${errorMessage(error)}`, (error as SandyError).fix);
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
  const dry = flags.has('--dry-run');
  const signal = catchSignals();
  const rebuilt = new Set<string>();
  const rows: Row[] = [];
  for (const { name, state, record } of survey(context.home)) {
    if (state !== 'background' || !record || (only && only !== name)) continue;
    const image = JSON.stringify([record.engine, record.plan.image]);
    const candidate = await prepareUpdate(
      context,
      record,
      { rebuild: flags.has('--rebuild') && (dry || !rebuilt.has(image)), dry },
      signal,
    );
    rebuilt.add(image);
    const idle = await idleMinutes(context, name);
    const action =
      candidate.stale === undefined
        ? 'skip (build failed)'
        : !candidate.stale
          ? 'skip (current)'
          : isIdle(idle)
            ? RESTART
            : 'skip (busy)';
    rows.push({ ...candidate, name, idle, action });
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
