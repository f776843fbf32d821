import { askPanes, lastImage, type Surveyed, survey } from '../../api/upkeep/survey.ts';
import { withBashSessions } from '../../compat/bash-sessions.ts';
import type { Context } from '../../host/context.ts';
import { countAside } from '../../protection/set-aside.ts';
import { isWithin } from '../../shared/paths.ts';
import { table } from '../../shared/table.ts';
import { peekAtUnread } from '../../supervisor/unread-log.ts';
import { treeSize } from '../../untrusted/index.ts';

const HEADING = ['WORKSPACE', 'AGENTS', 'ENGINE', 'STATE', 'IDLE', 'SIZE', 'HANDOFFS'];

export async function run(context: Context): Promise<number> {
  const newestFirst = (await withBashSessions(context, survey(context.home))).sort(
    (a, b) => Number(b.lastUsed?.at ?? 0) - Number(a.lastUsed?.at ?? 0),
  );
  if (newestFirst.length === 0) {
    context.log.info('There are no sandboxes yet. Run sandy in a project to make one.');
    return 0;
  }
  const rows = [HEADING, ...(await Promise.all(newestFirst.map((sandbox) => row(context, sandbox))))];
  const aside = ['SET ASIDE', ...newestFirst.map(({ path }) => String(countAside(path) || '-'))];
  const isAnyAside = aside.slice(1).some((count) => count !== '-');
  const shown = isAnyAside ? rows.map((cells, index) => [...cells, aside[index] ?? '']) : rows;
  process.stdout.write(`${table(shown).join('\n')}\n`);
  for (const { name } of newestFirst.filter(({ state }) => state === 'background')) peekAtUnread(context, name);
  if (isAnyAside) context.log.info('To review and restore what is set aside, run sandy --accept in its workspace.');
  return 0;
}

async function row({ home, userHome }: Context, sandbox: Surveyed): Promise<string[]> {
  const { name, path, workspace = `(${name})`, state } = sandbox;
  const bytes = treeSize(path)?.diskBytes ?? 0;
  const panes = sandbox.holder?.alive ? await askPanes(home, name) : undefined;
  const activeAt = panes ? panes.activeAt * 1000 : state === 'stopped' ? sandbox.lastUsed?.at.getTime() : undefined;
  return [
    isWithin(userHome, workspace) ? `~${workspace.slice(userHome.length)}` : workspace,
    lastImage(sandbox)
      ?.agents.map((agent) => agent.name)
      .join(',') ?? '-',
    sandbox.engine ?? '-',
    state === 'bash' ? 'bash sandy' : state,
    activeAt ? scaled(Math.max(0, Date.now() - activeAt) / 1000, { d: 86_400, h: 3600, m: 60, s: 1 }) : '-',
    scaled(bytes, { ' GB': 1 << 30, ' MB': 1 << 20, ' KB': 1 << 10 }),
    sandbox.pendingHandoffs > 0 ? `${sandbox.pendingHandoffs} waiting` : '-',
  ];
}

/** In the largest of the units that fits. */
function scaled(amount: number, units: Record<string, number>): string {
  const entries = Object.entries(units);
  const [unit, size] = entries.find(([, each]) => amount >= each) ?? (entries.at(-1) as [string, number]);
  return `${Math.floor(amount / size)}${unit}`;
}
