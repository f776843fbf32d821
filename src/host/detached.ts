import { spawn } from 'node:child_process';
import type { Argv } from '../shared/run.ts';
import type { Context } from './context.ts';

/** Starts a process of sandy's own that may outlive this one. It gets the context's environment, and no stdio. */
export function spawnDetached({ env, home, log }: Context, [program, ...args]: Argv): void {
  spawn(program, args, { env: { ...env, SANDY_HOME: home }, cwd: '/', detached: true, stdio: 'ignore' })
    .on('error', (error) => log.detail(1, `${program} did not start: ${error.message}`))
    .unref();
}
