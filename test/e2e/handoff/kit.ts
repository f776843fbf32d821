import { expect } from 'vitest';
import type { Script } from '../../../src/cli/demo/model/types.ts';
import type { World } from '../../lab/index.ts';
import { until } from '../../lab/until.ts';

export const AT_PROMPT = /bypass permissions on/;

/** The id in the notice that this turn holds, if any. */
export function noticedId({ input }: Parameters<Script>[0]): string | undefined {
  return /\[sandy\] Handoff ([0-9a-f-]{36}) arrived/.exec(input)?.[1];
}

export async function handoffs(world: World, ...args: string[]) {
  const { code, stdout, stderr } = await world.sandy(['--handoffs', '--json', ...args]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout).handoffs;
}

/** Waits until the operator's listing has this handoff in the wanted state, and gives it. */
export function handoffOnce(world: World, id: string, wanted: (handoff) => unknown) {
  let last: unknown;
  const probe = async () => {
    last = (await handoffs(world)).find((handoff) => handoff.id === id);
    return last && wanted(last) ? last : undefined;
  };
  return until(probe, { describe: () => `${wanted} of ${JSON.stringify(last)}` });
}

/** Runs a shell script in the workspace's sandbox. */
export function inside(world: World, cwd: string, script: string, options = {}) {
  return world.sandy(['--exec', 'bash', '-c', script], { cwd, ...options });
}

export async function openClaude(world: World, cwd: string, env = {}) {
  const terminal = world.terminal([], { cwd, env, columns: 200, rows: 50 });
  await terminal.waitFor(AT_PROMPT, 60_000);
  return terminal;
}
