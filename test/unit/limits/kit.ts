// What the tests of docs/limits.md share: cheap ways to make much, and to let time pass.
import { closeSync, linkSync, mkdirSync, openSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { onTestFinished, vi } from 'vitest';
import { planLaunch } from '../../../src/api/planning/index.ts';
import { createContext } from '../../../src/host/context.ts';
import { Log } from '../../../src/host/log.ts';
import { locateSandbox } from '../../../src/workspace/identity.ts';
import { type World, world } from '../../lab/index.ts';

export const [KIB, MIB, GIB] = [2 ** 10, 2 ** 20, 2 ** 30];

export const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));

/** A file of this size that takes no room on the disk. */
export function sparse(w: World, path: string, bytes: number): string {
  const file = w.write(path, '');
  truncateSync(file, bytes);
  return file;
}

/** Empty files. Most are hard links, which are much quicker to make. */
export function fill(folder: string, count: number, ending = ''): string {
  mkdirSync(folder, { recursive: true });
  const pathOf = (index: number) => join(folder, `f${index}${ending}`);
  for (let index = 0; index < count; index++) {
    if (index % 1000 === 0) closeSync(openSync(pathOf(index), 'w'));
    else linkSync(pathOf(index - (index % 1000)), pathOf(index));
  }
  return folder;
}

/** For the rest of the test, time passes only when the test says so. Sockets and processes go on working. */
export function stopClock(): void {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'performance', 'Date'] });
  onTestFinished(() => void vi.useRealTimers());
}

/** Like `until`, while the clock is stopped. */
export async function turnUntil(condition: () => unknown): Promise<void> {
  const deadline = vi.getRealSystemTime() + 15_000;
  while (!condition()) {
    if (vi.getRealSystemTime() > deadline) throw new Error(`Waited in vain for ${condition}`);
    await setImmediate();
  }
}

/** Lets the stopped clock run, and gives what `work` came to. Throws unless it ends between these two moments. */
export async function endsBetween(fromMs: number, toMs: number, work: Promise<unknown>) {
  let outcome: { value: unknown } | undefined;
  const note = (value: unknown) => {
    outcome = { value };
  };
  work.then(note, note);
  await vi.advanceTimersByTimeAsync(fromMs);
  if (outcome) throw new Error(`It ended within ${fromMs} ms, with ${outcome.value}`);
  await vi.advanceTimersByTimeAsync(toMs - fromMs);
  await turnUntil(() => outcome);
  return outcome?.value;
}

/** A context that keeps what sandy tells the operator. */
export function listening(w: World, env = {}) {
  const said: string[] = [];
  const log = new Log(({ text }) => said.push(text));
  return { said, context: createContext({ HOME: w.home, PATH: w.env.PATH, ...env }, log) };
}

/** A home with one workspace, in which `plan` goes as far as a launch does before it asks an engine. */
export function planner() {
  const w = world();
  const cwd = w.workspace('app');
  async function plan(env = {}, task = undefined) {
    const { context, said } = listening(w, env);
    const request = { command: { kind: 'exec', argv: [] }, agentArgs: [], newSession: false, daemon: false };
    const options = { ...locateSandbox(context, cwd, task), request, settings: [], rebuild: false, preview: true };
    const { plan, secrets, config } = await planLaunch(context, options);
    const files = Object.values(secrets.guest.agents).flatMap(({ setup }) => setup?.files ?? []);
    return {
      ...{ plan, config },
      said: [...said, ...plan.hints].join('\n'),
      /** Of the user's set-up, by their paths below the home. */
      copied: files.map(({ path }) => path.slice(w.home.length + 1)),
      mounted: plan.mounts.flatMap(({ role, readOnly, target }) =>
        role === 'tool' && readOnly && target.startsWith(`${w.home}/.claude/`) ? target.slice(w.home.length + 1) : [],
      ),
    };
  }
  return { w, cwd, plan };
}
