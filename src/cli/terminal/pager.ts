import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Context } from '../../host/context.ts';
import { findProgram } from '../../shared/run.ts';

/** Shows text that is safe already, through `PAGER` or else `less`. */
export async function page({ env }: Context, text: string): Promise<void> {
  // PAGER is a command line by convention, and the operator's own.
  const command = env.PAGER ?? (findProgram('less', env.PATH) && 'less');
  if (!command || text === '') return void process.stdout.write(text);
  const child = spawn('/bin/sh', ['-c', command], {
    env: { LESS: 'FRX', ...env },
    cwd: '/',
    stdio: ['pipe', 'inherit', 'inherit'],
  });
  // Ctrl-C is the pager's, which would otherwise be left holding the terminal.
  process.on('SIGINT', () => undefined);
  child.stdin.on('error', () => undefined).end(text);
  const [status] = await once(child, 'close');
  if (status === 127) process.stdout.write(text);
}
