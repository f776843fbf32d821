import { once } from 'node:events';
import type { Duplex, Readable } from 'node:stream';
import { isConversationId } from '../agents/answer.ts';
import { readFrames, writeFrame } from '../link/command-stream.ts';
import type { Command, Request } from '../link/protocol.ts';
import { TMUX_SESSION } from '../shared/layout.ts';
import { exitStatus } from '../shared/run.ts';
import { within } from '../shared/waiting.ts';
import { afterRenewal } from './lent-login.ts';
import { type Process, startOnPipes, startOnTerminal } from './process.ts';
import type { Sandbox } from './sandbox.ts';

/** After a command's exit, what it left running may hold its output open. This much silence ends the wait. */
const LINGER_MS = 250;
/** And this much further output, which is more than the pipes in between can hold. */
const LINGER_BYTES = 2 << 20;
const HANG_UP_GRACE_MS = 2000;

/** Starts a command and joins it to its stream. */
export async function runCommand(sandbox: Sandbox, command: Command, stream: Duplex): Promise<void> {
  const { argv, env } = resolve(sandbox, command.run);
  const place = { cwd: sandbox.plan.workspace, env: { ...sandbox.env, ...env } };
  await connect(command.terminal ? startOnTerminal(argv, place, command.terminal) : startOnPipes(argv, place), stream);
}

/** Starts one headless turn of an agent. The stream is opened only once the request has proved valid. */
export async function runPrompt(
  sandbox: Sandbox,
  { agent, conversation }: Request<'prompt'>,
  openStream: () => Duplex,
): Promise<void> {
  const found = sandbox.agents.find(({ place }) => place.name === agent);
  if (!found) throw new Error(`the sandbox was started without ${agent}`);
  if (conversation !== undefined && !isConversationId(conversation)) throw new Error('that is not a conversation id');
  const argv = afterRenewal(agent, found.inside.promptCommand(found.place, conversation));
  const stream = openStream();
  await connect(
    startOnPipes(argv, { cwd: sandbox.plan.workspace, env: { ...sandbox.env, ...found.place.env } }),
    stream,
  );
}

async function connect(started: Process, stream: Duplex): Promise<void> {
  await once(started.child, 'spawn');
  const exited = once(started.child, 'exit').then(([code, signal]) => exitStatus(code, signal));
  void obeyFrames(stream, started).then(() => hangUp(started, exited));
  void report(stream, started, exited);
}

function resolve({ agents }: Sandbox, run: Command['run']): { argv: string[]; env: Record<string, string> } {
  if (run === 'attach') return { argv: ['tmux', '-u', 'attach-session', '-d', '-t', TMUX_SESSION], env: {} };
  if (run !== 'agent') return { argv: run.argv, env: Object.assign({}, ...agents.map(({ place }) => place.env)) };
  const [first] = agents;
  if (!first) throw new Error('the sandbox has no agent');
  return { argv: afterRenewal(first.place.name, first.inside.command(first.place, 'headless')), env: first.place.env };
}

async function obeyFrames(stream: Duplex, started: Process): Promise<void> {
  const { stdin } = started;
  stdin.on('error', () => stdin.destroy());
  try {
    for await (const { kind, payload } of readFrames(stream)) {
      if (kind === 'input') stdin.write(payload, (error) => error || writeFrame(stream, 'inputTaken'));
      else if (kind === 'inputEnd') stdin.end();
      else if (kind === 'resize') started.resize(JSON.parse(String(payload)));
      else if (kind === 'signal') started.signal(String(payload) as NodeJS.Signals);
      else if (kind === 'outputClosed') started[String(payload) === 'stderr' ? 'stderr' : 'stdout'].destroy();
    }
  } catch {
    // A broken stream means the same as a closed one: the operator has gone.
    stream.destroy();
  }
}

async function hangUp(started: Process, exited: Promise<number>): Promise<void> {
  if (started.child.exitCode !== null || started.child.signalCode !== null) return;
  started.signal('SIGHUP');
  if ((await within(HANG_UP_GRACE_MS, exited)) === undefined) started.signal('SIGKILL');
}

async function report(stream: Duplex, started: Process, exited: Promise<number>): Promise<void> {
  await Promise.all([
    forward(started.stdout, stream, 'stdout', exited),
    forward(started.stderr, stream, 'stderr', exited),
  ]);
  writeFrame(stream, 'exit', String(await exited));
  started.stdin.destroy();
  stream.end();
}

function forward(output: Readable, stream: Duplex, kind: 'stdout' | 'stderr', exited: Promise<number>): Promise<void> {
  let allowance: number | undefined;
  let silence: NodeJS.Timeout | undefined;
  let sending = false;
  const awaitMore = (): void => {
    if (allowance !== undefined && !sending && !output.destroyed) {
      silence = setTimeout(() => output.destroy(), LINGER_MS);
    }
  };
  void exited.then(() => {
    allowance = LINGER_BYTES;
    awaitMore();
  });
  output.on('data', (chunk: Buffer) => {
    clearTimeout(silence);
    if (allowance !== undefined) allowance -= chunk.length;
    sending = true;
    output.pause();
    writeFrame(stream, kind, chunk, () => {
      sending = false;
      if (allowance !== undefined && allowance <= 0) output.destroy();
      output.resume();
      awaitMore();
    });
  });
  return new Promise((resolve) => output.on('error', () => output.destroy()).once('close', resolve));
}
