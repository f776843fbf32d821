import { statSync, writeFileSync } from 'node:fs';
import type { Pane } from '../agents/types.ts';
import type { PaneReport, Reply, TerminalSize } from '../link/protocol.ts';
import { unless } from '../shared/errors.ts';
import { readText } from '../shared/files.ts';
import { GUEST_DIR, SCRATCH_DIR, TMUX_SESSION } from '../shared/layout.ts';
import { signalGroup } from '../shared/run.ts';
import { poll } from '../shared/waiting.ts';
import { IS_GVISOR, SIGNAL_RESIZE } from './gvisor.ts';
import { afterRenewal } from './lent-login.ts';
import type { GuestAgent, Sandbox } from './sandbox.ts';
import { literal, tmux } from './tmux.ts';

/** For each agent after the first: whose pane it splits, and how. Four agents end up clockwise from the top left. */
const SPLITS = [
  { of: 0, direction: '-h' },
  { of: 1, direction: '-v' },
  { of: 0, direction: '-v' },
];
const MAX_SCREEN_CHARACTERS = 8000;

/** Starts each agent in a pane of its own. */
export async function openPanes(sandbox: Sandbox, { columns, rows }: TerminalSize): Promise<void> {
  const window = literal(`sandy: ${sandbox.env.SANDY_PROJECT_NAME}`);
  const ids: string[] = [];
  for (const [index, agent] of sandbox.agents.entries()) {
    const split = SPLITS[index - 1];
    const where = split
      ? ['split-window', '-d', split.direction, '-t', ids[split.of] ?? '']
      : ['new-session', '-d', '-s', TMUX_SESSION, '-n', window, '-x', String(columns), '-y', String(rows)];
    const id = await tmux(sandbox, ...where, '-P', '-F', '#{pane_id}', `${GUEST_DIR}/pane`, writeCommand(agent));
    ids.push(id.trim());
    writeFileSync(`${filesOf(agent)}.id`, id.trim());
    if (IS_GVISOR && index === 0)
      await tmux(sandbox, 'set-hook', '-g', 'window-layout-changed', `run-shell -b ${SIGNAL_RESIZE}`);
  }
}

/** Hangs up on the agents and gives them a moment to save their state. */
export async function closePanes(sandbox: Sandbox): Promise<void> {
  if (!sandbox.agents.some((agent) => paneOf(sandbox, agent))) return;
  const leaders = (await tmux(sandbox, 'list-panes', '-a', '-F', '#{pane_pid}')).trim().split('\n').map(Number);
  await tmux(sandbox, 'kill-server');
  // gVisor sends no SIGHUP when a terminal closes.
  if (IS_GVISOR) for (const leader of leaders) signalGroup(leader, 'SIGHUP');
  const hasEnded = (leader: number): boolean => !unless(['ESRCH'], () => process.kill(-leader, 0));
  await poll({ timeoutMs: 2000, everyMs: 20 }, () => leaders.every(hasEnded));
}

export async function describe(sandbox: Sandbox, withoutPanes = false): Promise<Reply<'describe'>> {
  const summary = await tmux(
    sandbox,
    'list-windows',
    '-t',
    TMUX_SESSION,
    '-F',
    '#{session_attached} #{window_activity}',
  ).catch(() => undefined);
  const windows = summary
    ?.trim()
    .split('\n')
    .map((line) => line.split(' ').map(Number));
  return {
    open: windows !== undefined,
    panes: withoutPanes ? [] : await Promise.all(sandbox.agents.map((agent) => reportPane(sandbox, agent))),
    clients: windows?.[0]?.[0] ?? 0,
    activeAt: Math.max(0, ...(windows ?? []).map(([, activity = 0]) => activity)),
  };
}

export async function showStatus(sandbox: Sandbox, text: string): Promise<Reply<'showStatus'>> {
  await tmux(sandbox, 'set-option', '-g', '@sandy_status', literal(text));
  return {};
}

export async function reportPane(sandbox: Sandbox, agent: GuestAgent): Promise<PaneReport> {
  const pane = paneOf(sandbox, agent);
  const screen = await pane?.screen().catch(() => undefined);
  const status = readText(`${filesOf(agent)}.status`);
  const report = { agent: agent.place.name, screen: (screen ?? '').trimEnd().slice(-MAX_SCREEN_CHARACTERS) };
  if (status) return { ...report, state: 'exited', status: Number(status) };
  if (!pane) return { ...report, state: 'starting' };
  return { ...report, state: screen === undefined ? 'exited' : await agent.inside.state(pane) };
}

/** `undefined` when the agent was never started in tmux. */
export function paneOf(sandbox: Sandbox, agent: GuestAgent): Pane | undefined {
  const id = readText(`${filesOf(agent)}.id`);
  if (!id) return undefined;
  const show = async (format: string): Promise<string> =>
    (await tmux(sandbox, 'display-message', '-p', '-t', id, format)).trim();
  // By way of a file, so that the text never passes through tmux's parser.
  const write = async (text: string, ...flags: string[]): Promise<void> => {
    const file = `${filesOf(agent)}.paste`;
    writeFileSync(file, text, { mode: 0o600 });
    await tmux(sandbox, 'load-buffer', '-b', 'sandy-notice', file);
    await tmux(sandbox, 'paste-buffer', '-d', ...flags, '-b', 'sandy-notice', '-t', id);
  };
  return {
    place: agent.place,
    id,
    startedAt: statSync(`${filesOf(agent)}.id`).mtimeMs,
    screen: () => tmux(sandbox, 'capture-pane', '-p', '-J', '-t', id),
    styledScreen: () => tmux(sandbox, 'capture-pane', '-p', '-J', '-e', '-t', id),
    title: () => show('#{pane_title}'),
    isScrolled: async () => (await show('#{pane_in_mode}')) !== '0',
    // An escape could end the paste early, and turn the rest into keys.
    paste: (text) => write(text.replace(/(?![\n\t])\p{Cc}/gu, ''), '-p'),
    pressEnter: () => write('\r'),
  };
}

function filesOf({ place }: GuestAgent): string {
  return `${SCRATCH_DIR}/pane-${place.name}`;
}

function writeCommand(agent: GuestAgent): string {
  const { inside, place } = agent;
  const files = filesOf(agent);
  const variables = Object.entries({ ...place.env, SANDY_PANE_AGENT: place.name }).map(
    ([name, value]) => `${name}=${value}`,
  );
  const write = (suffix: string, words: string[]): void =>
    writeFileSync(files + suffix, words.map((word) => `${word}\0`).join(''), { mode: 0o600 });
  write('.command', afterRenewal(place.name, inside.command(place, 'interactive')));
  write('.env', variables);
  return files;
}
