import type { Socket } from 'node:net';
import { constants } from 'node:os';
import * as v from 'valibot';
import { agentNamed } from '../../agents/index.ts';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { printableLines } from '../../shared/text.ts';
import { deferred, interruption } from '../../shared/waiting.ts';
import type { SandboxIdentity } from '../../store/identity.ts';
import type { HostTraffic } from '../../store/schemas/unchecked.ts';
import { openRequest } from '../../supervisor/control/client.ts';
import type { Subscription } from '../../supervisor/control/subscription.ts';
import { subscribe } from '../../supervisor/control/subscription.ts';
import type { SandboxEvent } from '../../supervisor/event-types.ts';
import { explainJoinedEnding } from '../join.ts';
import { allowHosts, egressReport, publishPorts } from '../network.ts';
import type { RemoteProcess } from '../process.ts';
import { collect, processOn } from '../process.ts';
import type { Hold } from './open.ts';
import { checked, onAbort, operation, Signal, Text } from './operation.ts';
import type {
  Abortable,
  EventsOptions,
  ExecOptions,
  ExecResult,
  PromptOptions,
  PromptResult,
  Sandbox,
  SandboxProcess,
} from './types.ts';

const Argv = v.pipe(v.array(v.pipe(v.string(), v.excludes('\0', 'holds a NUL byte'))), v.nonEmpty('names no program'));
const Port = v.pipe(v.number(), v.integer('is no port'), v.minValue(1, 'is no port'), v.maxValue(65535, 'is no port'));
const SpawnSchema = v.strictObject({ signal: Signal });
const ExecSchema = v.strictObject({
  signal: Signal,
  input: v.optional(v.union([v.string(), v.instance(Uint8Array)])),
  maxOutputBytes: v.optional(v.pipe(v.number(), v.minValue(0, 'is negative'))),
});
const PromptSchema = v.strictObject({
  signal: Signal,
  agent: v.optional(Text),
  continue: v.optional(v.union([v.boolean(), Text])),
});
const EventsSchema = v.strictObject({ signal: Signal, after: v.optional(v.number()) });

/** It reaches its sandbox through the control socket, wherever the supervisor runs. */
export class SandboxHandle implements Sandbox {
  readonly id: string;
  readonly workspace: string;
  readonly engine: string;
  readonly agents: readonly string[];
  readonly joined: boolean;
  readonly warnings: readonly string[];
  // These hold keys, and `#` keeps them out of what `console.log` shows of a handle.
  readonly #context: Context;
  readonly #sandbox: SandboxIdentity;
  readonly #hold: Socket | undefined;
  readonly #released: Promise<unknown>;
  /** Aborted when the handle is closed. */
  readonly #closing = new AbortController();
  readonly #subscriptions = new Set<Subscription>();
  readonly #conversations = new Map<string, string | undefined>();
  #hasEnded = false;
  #closed: Promise<void> | undefined;

  /** `agents` are those that the caller asked for. Empty means all that the sandbox has. */
  constructor(context: Context, { record, socket, joined }: Hold, agents: string[], warnings: string[]) {
    this.#context = context;
    this.#sandbox = record.plan.sandbox;
    this.#hold = socket;
    this.id = this.#sandbox.id;
    this.workspace = this.#sandbox.workspace;
    this.engine = record.engine;
    this.agents = agents.length > 0 ? agents : record.plan.guest.agents.map(({ name }) => name);
    this.joined = joined;
    this.warnings = warnings;

    // A later sandbox of this workspace has the same socket, and perhaps another policy. The handle must not reach it.
    this.#released = new Promise<void>((resolve) => {
      if (!socket) resolve();
      socket?.resume().once('close', () => {
        this.#hasEnded = true;
        resolve();
      });
    });
  }

  prompt(text: string, options: PromptOptions = {}): Promise<PromptResult> {
    return this.#call(options?.signal, async (signal) => {
      checked("prompt()'s text", v.pipe(v.string(), v.regex(/\S/, 'is empty')), text);
      const { agent = this.agents[0] ?? '', continue: wanted } = checked('prompt()', PromptSchema, options);
      if (!this.agents.includes(agent))
        throw new SandyError(
          'invalid_argument',
          `This handle has no agent named ${agent}.`,
          'Name it in the option agent of open().',
        );
      const conversation = wanted === true ? this.#conversations.get(agent) : wanted || undefined;
      const child = await this.#start(
        () => openRequest(this.#context.home, this.id, 'prompt', { agent, conversation }),
        signal,
      );
      const { status, stdout, stderr } = await this.#finish(child, { input: text }, signal);
      const { title, readAnswer } = agentNamed(agent);
      const answer = readAnswer(stdout);
      if (status !== 0 || answer.failure !== undefined) {
        const cause = answer.failure || stderr.trim().slice(-2000) || `status ${status}`;
        throw new SandyError(
          'agent_failed',
          `${title} failed: ${printableLines(this.#context.log.redact(cause))}`,
          'Check its credentials and settings; sandy --doctor shows what it would use.',
        );
      }
      this.#conversations.set(agent, answer.conversation);
      return { text: answer.text, agent, conversation: answer.conversation };
    });
  }

  exec(argv: readonly string[], options: ExecOptions = {}): Promise<ExecResult> {
    return this.#call(options?.signal, async (signal) => {
      checked('exec()', ExecSchema, options);
      return this.#finish(await this.#run(checked("exec()'s argv", Argv, argv), signal), options, signal);
    });
  }

  spawn(argv: readonly string[], options: Abortable = {}): Promise<SandboxProcess> {
    const started = deferred<RemoteProcess>();
    const status = this.#call(options?.signal, async (signal) => {
      checked('spawn()', SpawnSchema, options);
      const child = await this.#run(checked("spawn()'s argv", Argv, argv), signal);
      started.resolve(child);
      return this.#explain(await child.exited, signal);
    });
    // This also marks it as handled, for a caller that never looks at the status.
    status.catch(started.reject);
    return started.promise.then(({ stdin, stdout, stderr, kill }) => ({
      stdin,
      stdout,
      stderr,
      status,
      kill: (name = 'SIGTERM') =>
        kill(
          checked(
            "kill()'s signal",
            v.pipe(
              v.string(),
              v.check((it) => it in constants.signals, 'is unknown'),
            ),
            name,
          ) as NodeJS.Signals,
        ),
    }));
  }

  async *events(options: EventsOptions = {}): AsyncGenerator<SandboxEvent> {
    const { after = 0, signal } = checked('events()', EventsSchema, options);
    const subscription = await this.#call(
      signal,
      async () => (await subscribe(this.#context.home, this.id, { after })) ?? this.#gone(),
    );
    this.#subscriptions.add(subscription);
    const unlink = signal && onAbort(signal, subscription.destroy);
    if (this.#closed) void this.#closed.then(subscription.end);
    try {
      signal?.throwIfAborted();
      for await (const event of subscription.events) {
        signal?.throwIfAborted();
        yield event;
      }
      signal?.throwIfAborted();
    } finally {
      unlink?.();
      this.#subscriptions.delete(subscription);
      subscription.destroy();
    }
  }

  allow(hosts: string | readonly string[], options: { save?: boolean } = {}): Promise<void> {
    return this.#call(undefined, async () => {
      const entries = checked("allow()'s hosts", v.pipe(v.array(Text), v.nonEmpty('are empty')), [hosts].flat());
      const { save = false } = checked('allow()', v.strictObject({ save: v.optional(v.boolean()) }), options);
      await allowHosts(this.#context, this.#sandbox, entries, save);
    });
  }

  publish(port: number, options: { hostPort?: number } = {}): Promise<{ hostPort: number; sandboxPort: number }> {
    return this.#call(undefined, async () => {
      const sandboxPort = checked("publish()'s port", Port, port);
      const { hostPort = port } = checked('publish()', v.strictObject({ hostPort: v.optional(Port) }), options);
      if (!(await publishPorts(this.#context, this.#sandbox, [`${hostPort}:${sandboxPort}`]))) this.#gone();
      return { hostPort, sandboxPort };
    });
  }

  egress(): Promise<HostTraffic[]> {
    return this.#call(
      undefined,
      async () => ((await egressReport(this.#context, this.#sandbox)) ?? this.#gone()).hosts,
    );
  }

  close(): Promise<void> {
    this.#closed ??= (async () => {
      this.#closing.abort(new SandyError('sandbox_ended', 'The handle was closed.', 'Open the sandbox again.'));
      if (this.#hold?.writable) this.#hold.write('\n');
      await this.#released;
      for (const subscription of this.#subscriptions) subscription.end();
    })();
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #call<T>(signal: AbortSignal | undefined, action: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return operation([signal, this.#closing.signal], (own) => (this.#hasEnded ? this.#gone() : action(own)));
  }

  #run(argv: string[], signal: AbortSignal): Promise<RemoteProcess> {
    return this.#start(() => openRequest(this.#context.home, this.id, 'run', { command: { run: { argv } } }), signal);
  }

  async #start(request: () => ReturnType<typeof openRequest<'run'>>, signal: AbortSignal): Promise<RemoteProcess> {
    const answer = await request();
    if (!answer?.reply.started) return this.#gone();
    const child = processOn(answer.stream);
    void interruption(signal).then(child.abandon);
    return child;
  }

  async #finish(child: RemoteProcess, options: ExecOptions, signal: AbortSignal): Promise<ExecResult> {
    const result = await collect(child, options);
    return { ...result, status: await this.#explain(result.status, signal) };
  }

  #explain(status: number | undefined, signal: AbortSignal): Promise<number> {
    signal.throwIfAborted();
    return explainJoinedEnding(this.#context, this.#sandbox, status);
  }

  #gone(): never {
    throw new SandyError('sandbox_ended', `The sandbox of ${this.workspace} has ended.`, 'Open it again.');
  }
}
