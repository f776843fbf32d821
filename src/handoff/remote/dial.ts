// Reaches another machine through the user's own ssh, with their config, keys and known hosts.
import { spawn } from 'node:child_process';
import { hostname } from 'node:os';
import type { Context } from '../../host/context.ts';
import { finished, type RunResult, signalGroup } from '../../shared/run.ts';
import { printable } from '../../shared/text.ts';
import { within } from '../../shared/waiting.ts';
import type { HandoffContext } from '../context.ts';
import { sshArguments } from '../peer/ssh-arguments.ts';
import { recordContact } from './contact.ts';
import type { Outcome } from './exchange.ts';
import { call } from './greeting.ts';
import type { Ends } from './inbound.ts';
import { Wire, WireError } from './wire.ts';

export const EXCHANGE_FLAG = '--exchange';
const SSH_WORDS = ['ConnectTimeout=10', 'ServerAliveInterval=15'];
const EXIT_MS = 2000;
const COMMAND_NOT_FOUND = 127;

/** What this machine calls itself to one that has no forced command for it. The remote shell reads them. */
export function ownNames(): string[] {
  const whole = hostname()
    .replace(/[^\w.-]|^\W/g, '_')
    .slice(0, 64);
  return [...new Set([whole.replace(/\..*/, ''), whole])];
}

/** Exchanges all that either side owes. A machine that cannot be reached is a `problem`, and no error. */
export async function dial(
  handoffs: HandoffContext,
  context: Context,
  ends: Ends,
  signal: AbortSignal,
): Promise<Outcome> {
  const host = ends.there.host ?? '';
  const args = [...sshArguments(host, { words: SSH_WORDS }), 'sandy-peer', EXCHANGE_FLAG, ...ownNames()];
  // In a session of its own, ssh cannot ask anything on the agent's terminal.
  const child = spawn('ssh', args, { env: context.env, cwd: '/', detached: true });
  const wire = new Wire(child.stdout, child.stdin);
  const ended = finished({ stderr: child.stderr, once: child.once.bind(child) }, 2000);
  const kill = (): void => signalGroup(child.pid, 'SIGKILL');
  signal.addEventListener('abort', kill);
  if (signal.aborted) kill();
  try {
    const outcome = await call(handoffs, context, ends, wire).catch(async (error): Promise<Outcome> => {
      if (!(error instanceof WireError)) throw error;
      const cause = signal.aborted ? 'it took too long' : error.message;
      return { moved: 0, problem: explain(host, cause, await within(EXIT_MS, ended)) };
    });
    recordContact(handoffs.sandyHome, ends.there, outcome.problem);
    child.stdin.end();
    child.stdout.destroy();
    await within(EXIT_MS, ended);
    return outcome;
  } finally {
    signal.removeEventListener('abort', kill);
    if (child.exitCode === null) kill();
  }
}

function explain(host: string, cause: string, ssh: RunResult | undefined): string {
  if (ssh?.notStarted) return 'ssh could not be run. Install an OpenSSH client.';
  if (ssh?.stderr.includes(`Unknown option '${EXCHANGE_FLAG}'`))
    return `The sandy on ${host} is too old to pair across machines. Upgrade it.`;
  if (ssh?.status === COMMAND_NOT_FOUND)
    return `${host} has no sandy-peer or no node on the PATH of an SSH command. Check with: ssh ${host} sandy-peer --version`;
  const said = printable(
    ssh?.stderr
      .trim()
      .replace(/\s*\n\s*/g, ' ')
      .slice(-300) ?? '',
  );
  return `No exchange with ${host}: ${said || `${cause}.`}`;
}
