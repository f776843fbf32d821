import { expect } from 'vitest';
import { until, type World } from '../../lab/index.ts';

/** A workspace whose agent runs in the background. */
export async function background(w: World, cwd: string, ...which: string[]) {
  const sandy = (...args: string[]) => w.sandy([...which, ...args], { cwd });
  w.defer(() => sandy('--stop'));
  expect(await sandy('--start')).toMatchObject({ code: 0 });
  const tmux = async (...args: string[]) => (await sandy('--exec', 'tmux', ...args)).stdout;
  const screen = () => tmux('capture-pane', '-p', '-J');
  return {
    sandy,
    tmux,
    screen,
    /** An agent may ignore a key that comes just after its dialog has. */
    permit: () =>
      until(async () => {
        await tmux('send-keys', 'Enter');
        return (await sandy('--wait')).code === 0;
      }),
    shows: (pattern: RegExp) => until(async () => pattern.test(await screen())),
    logs: async () => jsonLines((await sandy('--logs', '--json')).stdout).map(({ kind, text }) => [kind, text]),
  };
}

export function jsonLines(text: string) {
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

/** The last `say WORD` or `run COMMAND;` in a prompt decides. `hold` waits for the gate first. */
export function obedient(gate = { isOpen: true }) {
  return async ({ input, afterTool }) => {
    if (afterTool) return { text: 'Ran it.' };
    const [, verb, rest] = [...input.matchAll(/\bplease (say|run|hold) ([^;]*);/g)].at(-1) ?? [];
    if (verb === 'hold') await until(() => gate.isOpen, { timeoutMs: 100_000 });
    return verb === 'run' ? { shell: rest, escalates: rest.startsWith('rm ') } : { text: rest ?? 'Nothing to do.' };
  };
}
