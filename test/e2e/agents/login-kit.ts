import { statSync } from 'node:fs';
import { DUMMY_KEYS, NATIVE, on, type World, world } from '../../lab/index.ts';
import { subscribe } from '../../lab/vendors.ts';

export const NO_KEYS = Object.fromEntries(Object.keys(DUMMY_KEYS).map((name) => [name, undefined]));

/** A world whose user signs in to this agent with a subscription. */
export async function subscriber(agent: string, env = {}) {
  const w = on(NATIVE, world());
  const model = await w.model(({ input }) => ({ text: `Answered ${input.match(/question-\d+/g)?.at(-1)}.` }));
  const vendor = await subscribe(w, agent, model);
  Object.assign(w.env, env);
  return { w, model, vendor };
}

/**
 * The different texts like `access-secret` that a sandbox holds: in any process's arguments or environment, and in any
 * file that is younger than the test's home.
 */
export async function secretsInside(w: World, cwd: string): Promise<string[]> {
  const since = Math.floor(statSync(w.root).birthtimeMs / 1000) - 1;
  const files = `find / -path /proc -prune -o -path /sys -prune -o -type f -newerct @${since} -print0`;
  const search = `{ ${files}; printf '%s\\0' /proc/[0-9]*/{environ,cmdline}; } 2>/dev/null |
    xargs -0 grep -sahoE '(access|refresh|key)-secre[t]' | sort -u; echo searched`;
  const { stdout, stderr } = await w.sandy(['--exec', 'bash', '-c', search], { cwd });
  const lines = stdout.trim().split('\n');
  if (lines.pop() !== 'searched') throw new Error(`The search did not run: ${stderr}`);
  return lines;
}
