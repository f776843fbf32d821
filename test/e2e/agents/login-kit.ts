import { mkdirSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DUMMY_KEYS, NATIVE, on, type World, world } from '../../lab/index.ts';
import { startVendor } from '../../lab/vendors.ts';
import { hostProgram } from './setup-kit.ts';

export const NO_KEYS = Object.fromEntries(Object.keys(DUMMY_KEYS).map((name) => [name, undefined]));

/** A user who has no key, with the real agent installed on the host and its vendor on the internet. */
export async function subscriber(agent: string, env = {}) {
  const w = on(NATIVE, world({ env: { ...NO_KEYS, SANDY_AGENT: agent } }));
  Object.assign(w.env, env);
  const model = await w.model(({ input }) => ({ text: `Answered ${input.match(/question-\d+/g)?.at(-1)}.` }));
  for (const name of Object.keys(model.env)) delete w.env[name];
  const program = join(w.root, 'bin', agent);
  mkdirSync(dirname(program));
  symlinkSync(hostProgram(agent), program);
  const authorities = w.env.SANDY_CA_CERTS;
  Object.assign(w.env, { PATH: `${dirname(program)}:${w.env.PATH}` });
  Object.assign(w.env, { NODE_EXTRA_CA_CERTS: authorities, SSL_CERT_FILE: authorities });
  return { w, model, vendor: await startVendor(w, agent, model) };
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
