import { availableParallelism, loadavg } from 'node:os';
import type { PaneReport } from '../link/protocol.ts';
import type { Plan } from '../plan/types.ts';
import { SandyError } from '../shared/errors.ts';
import { sleep } from '../shared/waiting.ts';
import { commandFor, type SandboxIdentity } from '../store/identity.ts';
import { fullDisk, isNearlyFull } from '../store/reserve.ts';
import type { Description } from './pane-reports.ts';

export type Describe = () => Promise<Description | undefined>;

/** As long as the bash sandy waits. Four agents can take minutes to start on a busy machine. */
export const START_TIMEOUT_MS = 600_000;
/** A dialog may flash by on the way to the prompt, and a prompt may show just before a dialog. */
const DIALOG_MS = 1000;
const STEADY_MS = 300;
/** On an idle machine, a screen that stays the same for this long shows a dialog that sandy does not recognise. */
const STILL_MS = 25_000;
const FULL_DISK_MS = 5000;

/**
 * Resolves once every agent is at its prompt or, having no credentials, asks for a sign-in. Gives a note for each of
 * the latter. Throws, showing the pane, when an agent will get to neither.
 */
export async function awaitPrompts(
  describe: Describe,
  { signIns, sandbox, sandboxDir }: Pick<Plan, 'signIns' | 'sandbox' | 'sandboxDir'>,
  signal: AbortSignal,
): Promise<string[]> {
  const began = performance.now();
  const hasNoCredentials = ({ agent }: PaneReport): boolean => agent in signIns && !signIns[agent]?.source;
  const seen = new Map<string, { look: string; since: number }>();
  /** How long a pane has been at a dialog, or starting with this very screen. */
  const unchangedFor = ({ agent, state, screen }: PaneReport, now: number): number => {
    const look = state === 'starting' ? screen : state;
    const mayBeSlow = state === 'starting' && (screen === '' || isOverloaded());
    const before = seen.get(agent);
    const since = before?.look === look && !mayBeSlow ? before.since : now;
    seen.set(agent, { look, since });
    return now - since;
  };
  for (let steadySince = began; ; await sleep(100)) {
    signal.throwIfAborted();
    const panes = (await describe())?.panes;
    const now = performance.now();
    // An agent that cannot write its state may exit, or may never say that it is ready.
    const isHeldUp = ({ state }: PaneReport): boolean =>
      state === 'exited' || (state === 'starting' && now - began > FULL_DISK_MS);
    if (panes?.some(isHeldUp) && isNearlyFull(sandboxDir)) throw fullDisk(sandboxDir);
    const exited = panes?.find(({ state }) => state === 'exited');
    if (exited) throw failure(exited, exited.status === undefined ? 'exited' : `exited with status ${exited.status}`);
    const waiting = (panes ?? []).filter((pane) => unchangedFor(pane, now) > patienceFor(pane));
    const stuck = waiting.find((pane) => !hasNoCredentials(pane));
    if (stuck) throw failure(stuck, stuck.state === 'dialog' ? 'is waiting at a dialog' : 'did not reach its prompt');
    const late = panes?.find((pane) => ['starting', 'dialog'].includes(pane.state) && !waiting.includes(pane));
    if (late || !panes) steadySince = now;
    else if (now - steadySince > STEADY_MS) return waiting.map((pane) => signInNote(pane, sandbox));
    if (now - began < START_TIMEOUT_MS) continue;
    throw late
      ? failure(late, 'did not reach its prompt')
      : new SandyError('timeout', 'The sandbox does not answer.', 'Run sandy --doctor.');
  }
}

function patienceFor({ state }: PaneReport): number {
  return state === 'dialog' ? DIALOG_MS : state === 'starting' ? STILL_MS : Number.POSITIVE_INFINITY;
}

function isOverloaded(): boolean {
  return (loadavg()[0] ?? 0) > availableParallelism();
}

function signInNote({ agent }: PaneReport, sandbox: SandboxIdentity): string {
  return `${agent} waits for a sign-in, and has run no prompt yet. Use ${commandFor(sandbox)} --attach to sign in.`;
}

function failure({ agent, screen }: PaneReport, what: string): SandyError {
  const shown = screen
    .split('\n')
    .filter((line) => line.trim() !== '')
    .slice(-30);
  return new SandyError(
    'start_failed',
    [`${agent} ${what}. Its pane shows:`, ...shown.map((line) => `| ${line.trimEnd()}`)].join('\n'),
    'Mend the cause, or run sandy in the foreground once to deal with it.',
  );
}
