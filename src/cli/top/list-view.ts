// The main screen: a row for each sandbox, and below them more about the selected one. It is pure.
import { basename } from 'node:path';
import { mishapOf, needsUser, type Row, type Sample } from '../../api/overview.ts';
import { counted } from '../../checkpoints/summary.ts';
import { mostUrgent } from '../../shared/activity.ts';
import type { Paint, Style } from '../terminal/styles.ts';
import { brief, GUTTER, graph, inert, padded, quoted } from './text.ts';

export interface Frame {
  width: number;
  height: number;
  paint: Paint;
}

const STYLES: Record<string, Style> = {
  waiting: 'yellow',
  handoff: 'yellow',
  working: 'green',
  exited: 'red',
  failed: 'red',
  offline: 'red',
  stopped: 'faint',
};
const DETAIL_LINES = 8;
/** The columns to the right of the name. */
const FIGURES_WIDTH = 58;
/** From this width on, each row also shows what its agent last said. */
const WIDE = 110;
const FLOORS: Sample = { cpuPercent: 50, memoryBytes: 1e9, bytesPerSecond: 20_000 };

/** Gives the lines, and the rows that are among them. */
export function listView(rows: Row[], selected: Row | undefined, frame: Frame): { lines: string[]; shown: Row[] } {
  const { width, height, paint } = frame;
  const needy = rows.filter(needsUser).length;
  const live = rows.filter(({ state }) => state !== 'stopped').length;
  const need = needy > 0 ? ` · ${paint('yellow', `${needy} ${needy === 1 ? 'needs' : 'need'} you`)}` : '';
  const title = `${paint('bold', 'sandy')} · ${live} running · ${rows.length - live} stopped${need}`;
  if (!selected)
    return { lines: [title, '', 'There are no sandboxes yet. Run sandy --start in a project.'], shown: [] };
  const details = detailLines(selected, frame).slice(0, Math.min(DETAIL_LINES, Math.floor(height / 2) - 1));
  const room = Math.max(1, height - 2 - Math.min(DETAIL_LINES, Math.floor(height / 2) - 1));
  const first = Math.floor(rows.indexOf(selected) / room) * room;
  const shown = rows.slice(first, first + room);
  const nameWidth = Math.max(12, width < WIDE ? width - FIGURES_WIDTH - 2 : 28);
  const heading = `  ${padded('SANDBOX', nameWidth)} AGENT    ACTIVITY FILES TOKENS        CPU   MEM   TRAFFIC`;
  const lines = [
    title + (rows.length > room ? ` · ${first + 1} to ${first + shown.length} of ${rows.length}` : ''),
    paint('faint', heading + (width < WIDE ? '' : '  LAST SAID')),
    ...shown.map((row) => rowLine(row, row === selected, nameWidth, frame)),
    ...Array(room - shown.length).fill(''),
    ...details,
  ];
  return { lines, shown };
}

/** For titles and questions. */
export function nameOf({ workspace, task }: Pick<Row, 'workspace' | 'task'>): string {
  return inert(basename(workspace)) + (task === undefined ? '' : `/${task}`);
}

function rowLine(row: Row, isSelected: boolean, nameWidth: number, { width, paint }: Frame): string {
  const { vitals, details, samples, agents } = row;
  const word = wordFor(row);
  const tokens = vitals?.tokens ?? details?.tokens;
  const cpu = samples.at(-1)?.cpuPercent;
  const figure = (amount: number | undefined, columns: number): string =>
    (amount === undefined ? '-' : brief(amount)).padStart(columns);
  // The end of a long name tells tasks apart.
  const name = nameOf(row).length > nameWidth ? `…${nameOf(row).slice(1 - nameWidth)}` : nameOf(row);
  const cells = [
    paint(isSelected ? 'inverse' : undefined, `${isSelected ? '>' : ' '} ${padded(name, nameWidth)}`),
    padded(agents.length > 1 ? `${agents.length} agents` : (agents[0] ?? '-'), 8),
    paint(STYLES[word], padded(word, 8)),
    figure(details?.files.length, 5),
    figure(tokens, 6),
    paint('cyan', graphOf(row, 'cpuPercent', 5)) + (cpu === undefined ? '-' : `${brief(cpu)}%`).padStart(5),
    figure(vitals?.load?.memoryBytes, 5),
    paint('cyan', graphOf(row, 'bytesPerSecond', 4)) + figure(vitals?.trafficBytes, 5),
  ];
  const said = width < WIDE ? undefined : saidBy(row);
  return cells.join(' ') + (said ? `  ${GUTTER}${inert(said.replace(/\s+/g, ' '))}` : '');
}

function wordFor(row: Row): string {
  const { activity, state, pendingHandoffs } = row;
  if (row.vitals?.offline) return 'offline';
  if (pendingHandoffs > 0 && activity !== 'waiting') return 'handoff';
  return (
    (activity === 'idle' ? mishapOf(row) : undefined) ??
    activity ??
    { stopped: 'stopped', unsupervised: 'orphaned', bash: 'bash', background: 'running', foreground: 'running' }[state]
  );
}

function detailLines(row: Row, { width, paint }: Frame): string[] {
  const { workspace, task, state, engine, vitals, details, pendingHandoffs } = row;
  const several =
    vitals && vitals.agents.length > 1 ? vitals.agents.map(({ agent, activity }) => `${agent} ${activity}`) : [];
  const mail = pendingHandoffs > 0 && paint('yellow', `${counted(pendingHandoffs, 'handoff')} waiting`);
  const facts = [task && `task ${task}`, state, engine, ...several, mail, inert(workspace)].filter(Boolean);
  const labelled = (label: string, lines: string[]): string[] =>
    lines.map((line, index) => paint('faint', (index === 0 ? label : '').padEnd(8)) + line);
  const listed = (label: string, items: string[] = []): string[] =>
    labelled(label, items.length > 0 ? [GUTTER + inert(items.slice(0, 50).join('  '))] : []);
  const graphWidth = Math.max(1, Math.min(30, Math.floor((width - 27) / 3)));
  const graphs = Object.entries({ CPU: 'cpuPercent', memory: 'memoryBytes', traffic: 'bytesPerSecond' } as const).map(
    ([label, field]) =>
      `${paint('faint', label)} ${paint('cyan', graphOf(row, field, graphWidth).trim().padEnd(graphWidth))}`,
  );
  const said = saidBy(row);
  return [
    paint('faint', '─'.repeat(width)),
    facts.join(' · '),
    ...(row.samples.length > 0 ? [graphs.join('  ')] : []),
    ...listed(
      'changed',
      details?.files.map(({ path }) => path),
    ),
    ...listed('refused', vitals?.refused),
    ...labelled('said', said ? quoted(said.trim().replace(/\n\s*\n/g, '\n'), width - 8) : []),
  ];
}

function graphOf({ samples }: Row, field: keyof Sample, width: number): string {
  return graph(
    samples.map((sample) => sample[field]),
    width,
    FLOORS[field],
  );
}

function saidBy({ vitals, details }: Row): string | undefined {
  return vitals ? mostUrgent(vitals.agents.filter(({ said }) => said))?.said : details?.said;
}
