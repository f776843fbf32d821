// Runs the user's own CLI to renew a login. A refresh token works once: a second exchange, or one that is cut off before
// the CLI has saved its result, signs the user out.
import { type ChildProcess, spawn } from 'node:child_process';
import type { Renewal, Token } from '../../agents/tokens.ts';
import { identify, isAlive } from '../../host/process-identity.ts';
import { readRecord, replaceFile } from '../../shared/files.ts';
import { sha256 } from '../../shared/hash.ts';
import { parseObject } from '../../shared/json.ts';
import { distPath } from '../../shared/release.ts';
import { poll, within } from '../../shared/waiting.ts';
import { withLock } from '../../store/lock.ts';
import { renewalLock, renewalRecord } from '../../store/login-layout.ts';
import type { HostCommand } from './host.ts';

export interface Wanted {
  /** `SANDY_HOME`. */
  home: string;
  agent: string;
  stale: Token;
  /** Reads the login again. */
  isReplaced(): Promise<boolean>;
}

/** sandy stops waiting for a CLI after this long, and leaves it running. */
const PATIENCE_MS = 120_000;
/** After this long a CLI that still runs counts as hung, and another may start. */
const HUNG_MS = 10 * 60_000;
/** The sandboxes that waited for a run which changed nothing do not each repeat it. */
const PAUSE_MS = 10_000;

/** Gives the cause if it is known to have failed. */
export function renewOnce(
  wanted: Wanted,
  command: HostCommand,
  dialogue: Renewal['dialogue'],
): Promise<string | undefined> {
  const { home, agent, stale, isReplaced } = wanted;
  const path = renewalRecord(home, agent);
  const waiting = { waiting: () => undefined, signal: AbortSignal.timeout(2 * PATIENCE_MS) };
  return withLock(renewalLock(home, agent), waiting, async () => {
    const last = parseObject(readRecord(path)) ?? {};
    const age = (): number => Math.abs(Date.now() - Number(last.at));
    // A supervisor that has ended leaves its CLI running, and no longer holds the lock.
    const isOver = async (): Promise<boolean> =>
      typeof last.process !== 'string' || !isAlive(last.process) || age() > HUNG_MS || isReplaced();
    if (!(await poll({ timeoutMs: PATIENCE_MS, everyMs: 250 }, isOver))) return 'an earlier renewal still runs';
    const token = sha256(`${stale.value} ${stale.expiresAt}`);
    if ((await isReplaced()) || (last.token === token && !last.process && age() < PAUSE_MS)) return undefined;

    const record = (process?: string): void => replaceFile(path, JSON.stringify({ token, at: Date.now(), process }));
    // If this process is killed before it can record the CLI's pid, the pause still keeps a second CLI from starting.
    record();
    const child = start(command, dialogue);
    const ended = new Promise<string | undefined>((resolve) => {
      child.once('error', (error) => resolve(error.message)).once('exit', () => resolve(undefined));
    });
    record(child.pid ? identify(child.pid) : undefined);
    const outcome = await within(
      PATIENCE_MS,
      ended.then((cause) => ({ cause })),
    );
    if (outcome) record();
    return outcome ? outcome.cause : `${command.argv[0]} did not finish`;
  });
}

/** In a session of its own, so that neither Ctrl-C nor the end of this process reaches it. */
function start({ argv: [program, ...args], env, cwd }: HostCommand, dialogue: Renewal['dialogue']): ChildProcess {
  const pipe = dialogue ? 'pipe' : 'ignore';
  const child = spawn(program, args, { env, cwd, detached: true, stdio: [pipe, pipe, 'ignore'] });
  child.unref();
  const { stdin, stdout } = child;
  if (!dialogue || !child.pid || !stdin || !stdout) return child;
  // A server exits when its pipes close. A second process holds the dialogue, in case this one ends first.
  const argv = [distPath('rpc-client.cjs'), dialogue.input, String(dialogue.lastId), String(PATIENCE_MS)];
  const client = spawn(process.execPath, argv, { env: {}, cwd, detached: true, stdio: [stdout, stdin, 'ignore'] });
  client.on('error', () => undefined).unref();
  stdin.destroy();
  stdout.destroy();
  return child;
}
