// A vitest pool that gives each running test file one of the lab's networks to itself.
// Files can then use the same host names and ports at the same time.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import type { PoolOptions, PoolRunnerInitializer, PoolWorker, WorkerRequest } from 'vitest/node';
import { until } from './until.ts';

/** The folder of each network that test/lab/setup/network.sh has started. */
export const NETWORKS = process.env.SANDY_LAB_NETWORKS?.split(':') ?? [];

const NAME = 'lab';
const free = [...NETWORKS];

export const labPool: PoolRunnerInitializer = { name: NAME, createPoolWorker: (options) => new LabWorker(options) };

/** vitest's own forked worker, started through `nsenter`. */
class LabWorker implements PoolWorker {
  readonly name = NAME;
  readonly cacheFs = true;
  private readonly options: PoolOptions;
  private child: ChildProcess | undefined;
  private exited: Promise<unknown> | undefined;

  constructor(options: PoolOptions) {
    this.options = options;
  }

  async start(): Promise<void> {
    const { distPath, env, execArgv } = this.options;
    // vitest starts the next file's worker while the last one is still ending.
    const network = await until(() => free.shift(), { describe: () => 'a free network' });
    this.child = fork(join(distPath, 'workers/forks.js'), [], {
      execPath: 'nsenter',
      execArgv: [`--net=${join(network, 'client')}`, process.execPath, ...execArgv],
      env: { ...env, SANDY_LAB_NETWORK: network },
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
      serialization: 'advanced',
    });
    this.exited = once(this.child, 'exit').finally(() => free.push(network));
  }

  async stop(): Promise<void> {
    this.child?.kill('SIGKILL');
    await this.exited;
  }

  on(event: string, callback: (value: unknown) => void): void {
    this.child?.on(event, callback);
  }

  off(event: string, callback: (value: unknown) => void): void {
    this.child?.off(event, callback);
  }

  send(message: WorkerRequest): void {
    this.child?.send(message);
  }

  deserialize(data: unknown): unknown {
    return data;
  }
}
