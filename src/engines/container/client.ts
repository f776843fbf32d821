import { type ChildProcess, type StdioOptions, spawn } from 'node:child_process';
import type { Context } from '../../host/context.ts';
import { type RunResult, run } from '../../shared/run.ts';

/** An engine's own command line, so that its contexts and credential helpers work. */
export class Client {
  readonly program: string;
  readonly context: Context;

  constructor(program: string, context: Context) {
    this.program = program;
    this.context = context;
  }

  run(args: string[], timeoutMs?: number, signal?: AbortSignal): Promise<RunResult> {
    this.context.log.command([this.program, ...args]);
    return run([this.program, ...args], { env: this.context.env, cwd: '/', timeoutMs, signal });
  }

  /** In a process group of its own, so that Ctrl-C reaches only sandy, which then cleans up in order. */
  spawn(args: string[], stdio: StdioOptions): ChildProcess {
    this.context.log.command([this.program, ...args]);
    return spawn(this.program, args, { env: this.context.env, cwd: '/', stdio, detached: true });
  }
}
