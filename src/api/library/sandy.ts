import * as v from 'valibot';
import type { Context } from '../../host/context.ts';
import { createContext } from '../../host/context.ts';
import type { LogEntry } from '../../host/log.ts';
import { Log } from '../../host/log.ts';
import { SandyError } from '../../shared/errors.ts';
import type { SandboxUsage } from '../../store/schemas/usage-types.ts';
import { knownSandbox } from '../../workspace/identity.ts';
import { dropSandboxedFolders } from '../../workspace/search-path.ts';
import { startInBackground } from '../background/start.ts';
import { stopSandbox } from '../background/stop.ts';
import { listSandboxes } from '../upkeep/list.ts';
import { allUsage } from '../usage.ts';
import type { AgentControls } from './agent-types.ts';
import { agentControls } from './agents.ts';
import type { CheckpointControls, TaskControls } from './checkpoint-types.ts';
import { controlsOf } from './checkpoints.ts';
import type { HandoffControls } from './handoff-types.ts';
import { handoffControls } from './handoffs.ts';
import { readOptions } from './launch-options.ts';
import { ledgerOf } from './ledger.ts';
import type { Ledger } from './ledger-types.ts';
import { holdLive, openSandboxFor } from './open.ts';
import { checked, operation, Signal, Text, untilAborted } from './operation.ts';
import { SandboxHandle } from './sandbox.ts';
import type { Abortable, OpenOptions, Sandbox, SandboxSummary, SandyOptions, StartOptions } from './types.ts';

const OptionsSchema = v.strictObject({
  env: v.record(v.string(), v.optional(v.string())),
  cwd: v.optional(v.pipe(Text, v.startsWith('/', 'is no absolute path'))),
  onLog: v.optional(v.function()),
});

/** The sandboxes of one `SANDY_HOME`. It prints nothing, installs no signal handler and changes no global. */
export class Sandy {
  readonly agents: AgentControls;
  readonly checkpoints: CheckpointControls;
  readonly tasks: TaskControls;
  readonly handoffs: HandoffControls;
  /** What `sandy-peer` does on this machine. */
  readonly ledger: Ledger;
  readonly #options: SandyOptions;

  constructor(options: SandyOptions) {
    checked('new Sandy()', OptionsSchema, options);
    if (!options.env.HOME)
      throw new SandyError(
        'invalid_argument',
        'new Sandy(): env has no HOME.',
        'Pass your own environment, or a HOME of your choice.',
      );
    this.#options = { ...options, env: { ...options.env } };
    ({ checkpoints: this.checkpoints, tasks: this.tasks } = controlsOf(() => this.#newContext()));
    this.agents = agentControls(() => this.#newContext());
    this.ledger = ledgerOf(() => this.#newContext());
    this.handoffs = handoffControls(() => this.#newContext());
  }

  /** Joins the workspace's live sandbox, or starts one under a supervisor in this process. */
  open(options: OpenOptions): Promise<Sandbox> {
    return operation([options?.signal], async (signal) => {
      const warnings: string[] = [];
      let isOpening = true;
      const context = this.#newContext(({ level, text }) => isOpening && level === 'warning' && warnings.push(text));
      const asked = readOptions(context, options, 'open', signal);
      const hold = await openSandboxFor(context, asked, signal);
      isOpening = false;
      if (signal.aborted) hold.socket?.destroy();
      signal.throwIfAborted();
      return new SandboxHandle(context, hold, asked.agents, warnings);
    });
  }

  /** Like `sandy --start`: the agents run in the background, and outlive this process. False if they ran already. */
  start(options: StartOptions): Promise<boolean> {
    return this.#call(async (context, signal) => {
      const asked = readOptions(context, options, 'start', signal);
      if (await startInBackground(context, asked.launch, signal)) return true;
      // This throws if the running sandbox lacks a setting or an agent that was asked for.
      (await holdLive(context, asked, signal))?.socket?.destroy();
      if (options.args?.length) context.log.warn('The sandbox was running already, so args did not reach the agent.');
      return false;
    }, options?.signal);
  }

  /** Like `sandy --stop`. False when no background sandbox runs there. */
  stop(options: { workspace: string; task?: string } & Abortable): Promise<boolean> {
    return this.#call((context, signal) => {
      const schema = v.strictObject({ workspace: Text, task: v.optional(Text), signal: Signal });
      const { workspace, task } = checked('stop()', schema, options);
      return untilAborted(signal, stopSandbox(context, knownSandbox(context, workspace, task)));
    }, options?.signal);
  }

  /** The most recently used first. */
  list(): Promise<SandboxSummary[]> {
    return this.#call(listSandboxes);
  }

  /** Like `sandy --usage`: the tokens of each sandbox's live run, else of its last. The latest launch comes first. */
  usage(): Promise<SandboxUsage[]> {
    return this.#call(allUsage);
  }

  #call<T>(action: (context: Context, signal: AbortSignal) => T | Promise<T>, signal?: AbortSignal): Promise<T> {
    return operation([signal], (own) => action(this.#newContext(), own));
  }

  /** Each call has its own, since a launch changes the verbosity of its log and the `PATH` of its environment. */
  #newContext(watch?: (entry: LogEntry) => void): Context {
    const { env, cwd, onLog } = this.#options;
    const log = new Log((entry) => {
      watch?.(entry);
      // A callback that fails must not cut a clean-up short, or end the process with all its sandboxes.
      if (onLog)
        Promise.resolve(entry)
          .then(onLog)
          .catch(() => undefined);
    });
    const context = createContext({ ...env }, log, cwd);
    dropSandboxedFolders(context);
    return context;
  }
}
