import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import type { Duplex, Readable, Writable } from 'node:stream';
import type { Command, TerminalSize } from '../link/protocol.ts';
import { GUEST_DIR } from '../shared/layout.ts';
import { run, signalGroup } from '../shared/run.ts';
import { TERMINAL_VARIABLES } from '../shared/user-settings.ts';
import { IS_GVISOR, SIGNAL_RESIZE } from './gvisor.ts';

/** A command that runs on pipes or on a pseudo-terminal. */
export interface Process {
  child: ChildProcess;
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** Signals its whole process group. */
  signal(name: NodeJS.Signals): void;
  resize(size: TerminalSize): void;
}

interface Place {
  cwd: string;
  env: NodeJS.ProcessEnv;
}

const KEPT_OUTPUT_BYTES = 2048;
const KEPT_CHUNKS = 16;
const SMALL_CHUNK_BYTES = 128;

/** The end of what the latest commands wrote, from which the cause of a failure can be read. */
const lastChunks: Buffer[] = [];

export function lastOutput(): string {
  return String(Buffer.concat(lastChunks));
}

function keepLastOutput(...outputs: Readable[]): void {
  lastChunks.length = 0;
  for (const output of outputs) output.on('data', keepChunk);
}

function keepChunk(chunk: Buffer): void {
  const last = lastChunks.at(-1);
  // Small writes share a chunk, or a message that comes a character at a time would push out its own start.
  if (last && last.length + chunk.length <= SMALL_CHUNK_BYTES) lastChunks.splice(-1, 1, Buffer.concat([last, chunk]));
  else if (lastChunks.push(chunk.subarray(-KEPT_OUTPUT_BYTES)) > KEPT_CHUNKS) lastChunks.shift();
}

export function startOnPipes(argv: string[], place: Place): Process {
  const child = spawn(`${GUEST_DIR}/piped`, argv, { ...place, detached: true });
  const { stdin, stdout, stderr } = child;
  keepLastOutput(stdout, stderr);
  return { child, stdin, stdout, stderr, signal: (name) => signalGroup(child.pid, name), resize: () => undefined };
}

export function startOnTerminal(argv: string[], place: Place, terminal: NonNullable<Command['terminal']>): Process {
  // A command that joins a sandbox may come from another terminal than the launch did.
  const ofLaunch = Object.fromEntries(TERMINAL_VARIABLES.map((name) => [name, undefined]));
  const env = { ...place.env, ...ofLaunch, ...terminal.env, TERM: knownTerminal(terminal.env.TERM) };
  const child = spawn('script', ['-qefc', `exec ${GUEST_DIR}/in-terminal`, '/dev/null'], {
    cwd: place.cwd,
    env,
    detached: true,
    stdio: ['pipe', 'pipe', 'inherit', 'pipe', 'pipe'],
  });
  const [stdin, stdout, , side, stderr] = child.stdio as unknown as [Writable, Readable, null, Duplex, Readable];
  keepLastOutput(stdout, stderr);
  const words = [terminal.columns, terminal.rows, terminal.separateStderr ? 'separate' : 'joined', ...argv];
  side.on('error', () => side.destroy()).end(words.map((word) => `${word}\0`).join(''));
  const started = new Promise<string[]>((resolve) => {
    side.once('data', (line) => resolve(String(line).trim().split(' ')));
  });
  // One after another, so that the last size given is the one that stays.
  let resized: Promise<unknown> = started;
  return {
    child,
    stdin,
    stdout,
    stderr,
    signal: (name) => void started.then(([pid]) => signalGroup(Number(pid), name)),
    resize({ columns, rows }) {
      resized = resized.then(async () => {
        const [leader = '', device = ''] = await started;
        await run(['stty', '-F', device, 'cols', String(columns), 'rows', String(rows)]);
        if (IS_GVISOR) await run([SIGNAL_RESIZE, leader]);
      });
    },
  };
}

/** tmux refuses a terminal that it has no description of. */
export function knownTerminal(name = ''): string {
  const described = ['/etc', '/lib', '/usr/lib', '/usr/share'].some((prefix) =>
    existsSync(`${prefix}/terminfo/${name[0]}/${name}`),
  );
  return /^\w[\w.+-]*$/.test(name) && name !== 'dumb' && described ? name : 'xterm-256color';
}
