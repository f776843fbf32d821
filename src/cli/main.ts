import { createContext } from '../host/context.ts';
import { Log } from '../host/log.ts';
import { errorCode, errorMessage, Interrupted, SandyError } from '../shared/errors.ts';
import { parseArguments } from './arguments.ts';

const SYSTEM_FIXES: Record<string, string> = {
  ENOSPC: 'The disk is full. Free some space; sandy --gc reclaims what sandy no longer needs.',
  EDQUOT: 'Your disk quota is spent. Free some space; sandy --gc reclaims what sandy no longer needs.',
  EACCES: 'Give your user access to that path (chmod u+rwx), or set SANDY_HOME to a folder that you can write.',
  EROFS: 'That path is read-only. Set SANDY_HOME to a folder that you can write.',
};

/** Two entry points are sandy's own, for the processes that it detaches. */
async function start(args: string[]): Promise<number> {
  if (args[0] === '--supervise' && process.send) return (await import('../session/background/daemon.ts')).supervise();
  if (args[0] === '--update-in-background' && args[1])
    return (await import('../session/updates/update-image.ts')).updateInBackground(args[1]);
  return main(args, new Log());
}

async function main(args: string[], log: Log): Promise<number> {
  try {
    const { command, ...invocation } = parseArguments(args);
    log.verbosity = Number(invocation.flags.get('-v') ?? 0);
    const context = createContext(process.env, log);
    const { run } = await command.load();
    return await (async () => run(context, invocation))().catch(async (error) => {
      if (!(await (await import('./offer-packages.ts')).offerPackages(context, error))) throw error;
      return run(context, invocation);
    });
  } catch (error) {
    if (error instanceof Interrupted) return error.exitCode;
    if (error instanceof SandyError) log.error(error.message, error.fix);
    else log.error(errorMessage(error), SYSTEM_FIXES[errorCode(error) ?? ''] ?? 'Run again with -vv to see the steps.');
    log.detail(2, (error as Error).stack ?? '');
    return error instanceof SandyError ? error.exitCode : 1;
  }
}

/** Not by waiting for the event loop, which an open stdin would keep alive. */
async function exit(status: number): Promise<void> {
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit(status);
}

// A reader that has gone, or a closed terminal, must not stop the clean-up.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
void start(process.argv.slice(2)).then(exit);
