import type { Socket } from 'node:net';
import { constants } from 'node:os';
import * as v from 'valibot';
import { isConversationId } from '../../agents/answer.ts';
import { agentNamed } from '../../agents/index.ts';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { printableLines } from '../../shared/text.ts';
import { deferred, interruption, within } from '../../shared/waiting.ts';
import type { SandboxIdentity } from '../../store/identity.ts';
import type { HostTraffic } from '../../store/schemas/unchecked.ts';
import type { SandboxUsage } from '../../store/schemas/usage-types.ts';
import { openRequest } from '../../supervisor/control/client.ts';
import type { Subscription } from '../../supervisor/control/subscription.ts';
import { subscribe } from '../../supervisor/control/subscription.ts';
import type { SandboxEvent } from '../../supervisor/event-types.ts';
import { explainJoinedEnding } from '../join.ts';
import { allowHosts, egressReport, publishPorts } from '../network.ts';
import type { RemoteProcess } from '../process.ts';
import { collect, processOn } from '../process.ts';
import { sandboxUsage, setTokenBudget } from '../usage.ts';
import type { Hold } from './open.ts';
import { checked, onAbort, operation, Signal, Text, untilAborted } from './operation.ts';
import type {
  Abortable,
  EventsOptions,
  ExecOptions,
  ExecResult,
  PromptOptions,
  PromptResult,
  Sandbox,
  SandboxProcess,
  SpawnOptions,
} from './types.ts';

const CLOSE_TIMEOUT_MS = 120_000;
const STOPPING_MS = 30_000;
/** Linux takes no longer argument, and by default not much more than this in all. */
const MAX_ARGUMENT_BYTES = 128 << 10;
const MAX_ARGV_BYTES = 1 << 20;

const Argv = v.pipe(
  v.array(v.pipe(v.string(), v.excludes('\0', 'holds a NUL byte'))),
  v.nonEmpty('names no program'),
  v.check(fitsKernel, 'is too long; pass the data as input'),
);
const Port = v.pipe(v.number(), v.integer('is no port'), v.minValue(1, 'is no port'), v.maxValue(65535, 'is no port'));
const Tokens = v.pipe(v.number(), v.safeInteger('is no whole number'), v.minValue(1, 'is less than 1'));
const SpawnSchema = v.strictObject({ signal: Signal, cwd: v.optional(Text) });
const ExecSchema = v.strictObject({
  ...SpawnSchema.entries,
  input: v.optional(v.union([v.string(), v.instance(Uint8Array)])),
  maxOutputBytes: v.optional(v.pipe(v.number(), v.minValue(0, 'is negative'))),
});
const PromptSchema = v.strictObject({
  signal: Signal,
  agent: v.optional(Text),
  continue: v.optional(
    v.union([
      v.boolean(),
      v.pipe(
        v.string(),
        v.check((id: string) => isConversationId(id), 'is not the conversation of an earlier result'),
      ),
    ]),
  ),
});
const EventsSchema = v.strictObject({ signal: Signal, after: v.optional(v.number()) });

/** It reaches its sandbox through the control socket, wherever the supervisor runs. */
export class SandboxHandle implements Sandbox {
  readonly id: string;
  readonly workspace: string;
  readonly task: string | undefined;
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
  readonly #subscriptions = new Set<Promise<Subscription | undefined>>();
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
    this.task = this.#sandbox.task;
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
        () => openRequest(this.#context.home, this.id, 'prompt', { agent, conversation }, signal),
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
          `Check ${conversation ? 'that the conversation exists, and ' : ''}the agent's credentials. sandy --doctor shows what it would use.`,
        );
      }
      this.#conversations.set(agent, answer.conversation);
      return { text: answer.text, agent, conversation: answer.conversation };
    });
  }

  exec(argv: readonly string[], options: ExecOptions = {}): Promise<ExecResult> {
    return this.#call(options?.signal, async (signal) => {
      checked('exec()', ExecSchema, options);
      return this.#finish(await this.#run(checked("exec()'s argv", Argv, argv), options, signal), options, signal);
    });
  }

  spawn(argv: readonly string[], options: SpawnOptions = {}): Promise<SandboxProcess> {
    const started = deferred<RemoteProcess>();
    const status = this.#call(options?.signal, async (signal) => {
      checked('spawn()', SpawnSchema, options);
      const child = await this.#run(checked("spawn()'s argv", Argv, argv), options, signal);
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

  events(options: EventsOptions = {}): AsyncIterableIterator<SandboxEvent> {
    // It subscribes now and not at the first read, so that a caller can read the events after `close`.
    const subscribing = this.#call(
      options?.signal,
      async (signal) => {
        const { after = 0 } = checked('events()', EventsSchema, options);
        return untilAborted(signal, subscribe(this.#context.home, this.id, { after }));
      },
      { survivesClose: true },
    );
    const settled = subscribing.catch(() => undefined);
    this.#subscriptions.add(settled);
    return this.#read(subscribing, options?.signal, () => this.#subscriptions.delete(settled));
  }

  async *#read(
    subscribing: Promise<Subscription | undefined>,
    signal: AbortSignal | undefined,
    forget: () => void,
  ): AsyncGenerator<SandboxEvent> {
    const subscription = (await subscribing) ?? this.#gone();
    const unlink = signal && onAbort(signal, subscription.destroy);
    try {
      for await (const event of subscription.events) {
        signal?.throwIfAborted();
        yield event;
      }
      signal?.throwIfAborted();
    } finally {
      unlink?.();
      forget();
      subscription.destroy();
    }
  }

  allow(hosts: string | readonly string[], options: { save?: boolean } & Abortable = {}): Promise<void> {
    return this.#request(options?.signal, async () => {
      const entries = checked("allow()'s hosts", v.pipe(v.array(Text), v.nonEmpty('are empty')), [hosts].flat());
      const { save = false } = checked(
        'allow()',
        v.strictObject({ save: v.optional(v.boolean()), signal: Signal }),
        options,
      );
      await allowHosts(this.#context, this.#sandbox, entries, save);
    });
  }

  publish(
    port: number,
    options: { hostPort?: number } & Abortable = {},
  ): Promise<{ hostPort: number; sandboxPort: number }> {
    return this.#request(options?.signal, async () => {
      const sandboxPort = checked("publish()'s port", Port, port);
      const { hostPort = port } = checked(
        'publish()',
        v.strictObject({ hostPort: v.optional(Port), signal: Signal }),
        options,
      );
      if (!(await publishPorts(this.#context, this.#sandbox, [`${hostPort}:${sandboxPort}`]))) this.#gone();
      return { hostPort, sandboxPort };
    });
  }

  egress(options: Abortable = {}): Promise<HostTraffic[]> {
    return this.#request(
      options?.signal,
      async () => ((await egressReport(this.#context, this.#sandbox)) ?? this.#gone()).hosts,
    );
  }

  usage(options: Abortable = {}): Promise<SandboxUsage> {
    return this.#request(options?.signal, async () => (await sandboxUsage(this.#context, this.id)) ?? this.#gone());
  }

  setTokenBudget(tokens: number, options: Abortable = {}): Promise<void> {
    return this.#request(options?.signal, async () => {
      await setTokenBudget(this.#context, this.#sandbox, checked("setTokenBudget()'s tokens", Tokens, tokens));
    });
  }

  close(): Promise<void> {
    this.#closed ??= (async () => {
      this.#closing.abort(new SandyError('sandbox_ended', 'The handle was closed.', 'Open the sandbox again.'));
      const subscriptions = await within(CLOSE_TIMEOUT_MS, Promise.all(this.#subscriptions));
      if (this.#hold?.writable) this.#hold.write('\n');
      await within(CLOSE_TIMEOUT_MS, this.#released);
      this.#hold?.destroy();
      for (const subscription of subscriptions ?? []) subscription?.end();
    })();
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #call<T>(
    signal: AbortSignal | undefined,
    action: (signal: AbortSignal) => Promise<T>,
    { survivesClose = false } = {},
  ): Promise<T> {
    const closing = survivesClose && !this.#closed ? undefined : this.#closing.signal;
    return operation([signal, closing], (own) => (this.#hasEnded ? this.#gone() : action(own)));
  }

  #request<T>(signal: AbortSignal | undefined, action: () => Promise<T>): Promise<T> {
    return this.#call(signal, (own) => untilAborted(own, action()));
  }

  #run(given: string[], { cwd }: SpawnOptions, signal: AbortSignal): Promise<RemoteProcess> {
    const argv = cwd ? ['/bin/sh', '-c', 'CDPATH= cd -- "$0" && exec "$@"', cwd, ...given] : given;
    return this.#start(
      () => openRequest(this.#context.home, this.id, 'run', { command: { run: { argv } } }, signal),
      signal,
    );
  }

  async #start(request: () => ReturnType<typeof openRequest<'run'>>, signal: AbortSignal): Promise<RemoteProcess> {
    const answer = await request();
    if (!answer && (await untilAborted(signal, this.#isSilent())))
      throw new SandyError(
        'timeout',
        `The supervisor of ${this.workspace} does not answer.`,
        'End it, then open the sandbox again.',
      );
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
    return untilAborted(signal, explainJoinedEnding(this.#context, this.#sandbox, status));
  }

  /** A supervisor that is stopping does not answer either, but soon ends the hold. */
  async #isSilent(): Promise<boolean> {
    return (
      (await within(
        STOPPING_MS,
        this.#released.then(() => true),
      )) === undefined
    );
  }

  #gone(): never {
    throw new SandyError('sandbox_ended', `The sandbox of ${this.workspace} has ended.`, 'Open it again.');
  }
}

function fitsKernel(argv: string[]): boolean {
  const sizes = argv.map((word) => Buffer.byteLength(word) + 1);
  return (
    sizes.every((size) => size <= MAX_ARGUMENT_BYTES) && sizes.reduce((sum, size) => sum + size, 0) <= MAX_ARGV_BYTES
  );
}
