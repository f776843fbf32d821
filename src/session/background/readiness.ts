import type { PaneReport } from '../../link/protocol.ts';
import { SandyError } from '../../shared/errors.ts';
import { sleep } from '../../shared/waiting.ts';
import type { Description } from '../pane-reports.ts';

const TIMEOUT_MS = 120_000;
/** A dialog may flash by on the way to the prompt, and a prompt may show just before a dialog. */
const DIALOG_MS = 1000;
const STEADY_MS = 300;
/** A screen that stays the same for this long is waiting for something that its agent's module does not know. */
const STILL_MS = 25_000;

/** Resolves once every agent is at its prompt. Throws, showing the pane, when one will not get there. */
export async function awaitPrompts(
  describe: () => Promise<Description | undefined>,
  signal: AbortSignal,
): Promise<void> {
  const began = performance.now();
  let [steadySince, dialogSince] = [began, began];
  let still = { screen: '', since: began };
  for (; ; await sleep(100)) {
    signal.throwIfAborted();
    const panes = (await describe())?.panes;
    const now = performance.now();
    const inState = (...states: string[]): PaneReport | undefined => panes?.find(({ state }) => states.includes(state));
    const [exited, dialog, late] = [inState('exited'), inState('dialog'), inState('starting', 'dialog')];
    if (exited) throw failure(exited, exited.status === undefined ? 'exited' : `exited with status ${exited.status}`);
    if (!dialog) dialogSince = now;
    else if (now - dialogSince > DIALOG_MS) throw failure(dialog, 'is waiting at a dialog');
    if (late || !panes) steadySince = now;
    else if (now - steadySince > STEADY_MS) return;
    if (!late?.screen || late.screen !== still.screen) still = { screen: late?.screen ?? '', since: now };
    if (now - began < TIMEOUT_MS && now - still.since < STILL_MS) continue;
    throw late
      ? failure(late, 'did not reach its prompt')
      : new SandyError('The sandbox does not answer.', 'Run sandy --doctor.');
  }
}

function failure({ agent, screen }: PaneReport, what: string): SandyError {
  const shown = screen
    .split('\n')
    .filter((line) => line.trim() !== '')
    .slice(-30);
  return new SandyError(
    [`${agent} ${what}. Its pane shows:`, ...shown.map((line) => `| ${line.trimEnd()}`)].join('\n'),
    'Mend the cause, or run sandy in the foreground once to deal with it.',
  );
}
