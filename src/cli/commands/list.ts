import type { SandboxSummary } from '../../api/library/types.ts';
import { diskUse, listSandboxes } from '../../api/upkeep/list.ts';
import type { Context } from '../../host/context.ts';
import { isWithin } from '../../shared/paths.ts';
import { table } from '../../shared/table.ts';
import { peekAtUnread } from '../../supervisor/unread-log.ts';

const HEADING = ['WORKSPACE', 'AGENTS', 'ENGINE', 'STATE', 'IDLE', 'SIZE', 'HANDOFFS'];

export async function run(context: Context): Promise<number> {
  const newestFirst = await listSandboxes(context);
  if (newestFirst.length === 0) {
    context.log.info('There are no sandboxes yet. Run sandy in a project to make one.');
    return 0;
  }
  const rows = [HEADING, ...newestFirst.map((sandbox) => row(context, sandbox))];
  const isAnyAside = newestFirst.some(({ setAside }) => setAside > 0);
  // These come last and only when they say something, so that the other columns keep their places.
  const extras = [
    ['ACTIVITY', ...newestFirst.map(({ activity, offline }) => (offline ? 'offline' : (activity ?? '-')))],
    ['SET ASIDE', ...newestFirst.map(({ setAside }) => String(setAside || '-'))],
    ['TASK', ...newestFirst.map(({ task }) => task ?? '-')],
  ].filter((column) => column.slice(1).some((cell) => cell !== '-'));
  const shown = rows.map((cells, index) => [...cells, ...extras.map((column) => column[index] ?? '')]);
  process.stdout.write(`${table(shown).join('\n')}\n`);
  for (const { id } of newestFirst.filter(({ state }) => state === 'background')) peekAtUnread(context, id);
  if (isAnyAside) context.log.info('To review and restore what is set aside, run sandy --accept in its workspace.');
  return 0;
}

function row(context: Context, sandbox: SandboxSummary): string[] {
  const { userHome } = context;
  const { id, workspace = `(${id})`, state, activeAt } = sandbox;
  return [
    isWithin(userHome, workspace) ? `~${workspace.slice(userHome.length)}` : workspace,
    sandbox.agents.join(',') || '-',
    sandbox.engine ?? '-',
    state === 'bash' ? 'bash sandy' : state,
    activeAt ? scaled(Math.max(0, Date.now() - activeAt.getTime()) / 1000, { d: 86_400, h: 3600, m: 60, s: 1 }) : '-',
    scaled(diskUse(context, id), { ' GB': 1 << 30, ' MB': 1 << 20, ' KB': 1 << 10 }),
    sandbox.pendingHandoffs > 0 ? `${sandbox.pendingHandoffs} waiting` : '-',
  ];
}

/** In the largest of the units that fits. */
function scaled(amount: number, units: Record<string, number>): string {
  const entries = Object.entries(units);
  const [unit, size] = entries.find(([, each]) => amount >= each) ?? (entries.at(-1) as [string, number]);
  return `${Math.floor(amount / size)}${unit}`;
}
