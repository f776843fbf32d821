import { once } from 'node:events';
import type { Duplex, Readable } from 'node:stream';
import { isConversationId } from '../agents/answer.ts';
import { agentNamed } from '../agents/index.ts';
import { subcommandAt } from '../agents/prompt.ts';
import { readFrames, writeFrame } from '../link/command-stream.ts';
import type { Command, Request } from '../link/protocol.ts';
import { TMUX_SESSION } from '../shared/layout.ts';
import { exitStatus } from '../shared/run.ts';
import { within } from '../shared/waiting.ts';
import type { ActivityMonitor } from './activity/monitor.ts';
import { afterRenewal } from './lent-login.ts';
import { type Process, startOnPipes, startOnTerminal } from './process.ts';
import type { GuestAgent, Sandbox } from './sandbox.ts';

/** After a command's exit, what it left running may hold its output open. This much silence ends the wait. */
const LINGER_MS = 250;
/** And this much further output, which is more than the pipes in between can hold. */
const LINGER_BYTES = 2 << 20;
const HANG_UP_GRACE_MS = 2000;
const MAX_KEPT_OUTPUT_BYTES = 4 << 20;

type Monitor = () => Promise<ActivityMonitor>;

/** Starts a command and joins it to its stream. */
export async function runCommand(sandbox: Sandbox, command: Command, stream: Duplex, monitor: Monitor): Promise<void> {
  const { run, terminal } = command;
  if (run === 'agent' || run === 'acp') {
    const [first] = sandbox.agents;
    if (!first) throw new Error('the sandbox has no agent');
    const program = run === 'acp' ? first.inside.acpCommand?.(first.place) : { argv: headlessCommand(first) };
    if (!program) throw new Error(`${first.place.name} cannot serve an editor`);
    return runAgent(sandbox, first, program, stream, await monitor());
  }
  const argv = run === 'attach' ? ['tmux', '-u', 'attach-session', '-d', '-t', TMUX_SESSION] : run.argv;
  const ofAgents = run === 'attach' ? [] : sandbox.agents.map(({ place }) => place.env);
  const place = { cwd: sandbox.plan.workspace, env: Object.assign({}, sandbox.env, ...ofAgents) };
  await connect(terminal ? startOnTerminal(argv, place, terminal) : startOnPipes(argv, place), stream);
}

/** Starts one headless turn of an agent. The stream is opened only once the request has proved valid. */
export async function runPrompt(
  sandbox: Sandbox,
  { agent, conversation }: Request<'prompt'>,
  openStream: () => Promise<Duplex>,
  monitor: Monitor,
): Promise<void> {
  const found = sandbox.agents.find(({ place }) => place.name === agent);
  if (!found) throw new Error(`the sandbox was started without ${agent}`);
  if (conversation !== undefined && !isConversationId(conversation)) throw new Error('that is not a conversation id');
  const argv = found.inside.promptCommand(found.place, conversation);
  await runAgent(sandbox, found, { argv }, await openStream(), await monitor());
}

function headlessCommand({ inside, place }: GuestAgent): string[] {
  const agent = agentNamed(place.name);
  const typed = place.args.slice(place.configuredArgs?.length);
  const isPlain = subcommandAt(typed, agent, 'plain') !== undefined;
  return isPlain ? [agent.install.command, ...typed] : inside.command(place, 'headless');
}

async function runAgent(
  sandbox: Sandbox,
  agent: GuestAgent,
  { argv, env }: { argv: string[]; env?: Record<string, string> },
  stream: Duplex,
  monitor: ActivityMonitor,
): Promise<void> {
  const { place, inside } = agent;
  const end = monitor.watch(agent).beginHeadless();
  const where = { cwd: sandbox.plan.workspace, env: { ...sandbox.env, ...place.env, ...env } };
  const started = startOnPipes(afterRenewal(place.name, argv), where);
  const kept: Buffer[] = [];
  let room = inside.readOutput ? MAX_KEPT_OUTPUT_BYTES : 0;
  const keep = (chunk: Buffer): void => {
    room -= chunk.length;
    if (room >= 0) kept.push(chunk);
  };
  const ended = (): void => end(Buffer.concat(kept).toString());
  await connect(started, stream, ended).catch((error) => {
    ended();
    throw error;
  });
  started.stdout.on('data', keep);
}

/** `beforeExit` runs once all output is sent, and before the status is. */
async function connect(started: Process, stream: Duplex, beforeExit?: () => void): Promise<void> {
  await once(started.child, 'spawn');
  const exited = once(started.child, 'exit').then(([code, signal]) => exitStatus(code, signal));
  void obeyFrames(stream, started).then(() => hangUp(started, exited));
  void report(stream, started, exited, beforeExit);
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

async function report(
  stream: Duplex,
  started: Process,
  exited: Promise<number>,
  beforeExit?: () => void,
): Promise<void> {
  await Promise.all([
    forward(started.stdout, stream, 'stdout', exited),
    forward(started.stderr, stream, 'stderr', exited),
  ]);
  const status = await exited;
  beforeExit?.();
  writeFrame(stream, 'exit', String(status));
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
