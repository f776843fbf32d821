import type { Log } from '../host/log.ts';
import { asSandyError, errorCode, Interrupted } from '../shared/errors.ts';
import { requireWritableHome } from '../store/writable-home.ts';
import { MissingValue, parseArguments } from './arguments.ts';
import { processContext, stderrLog } from './context.ts';
import { exit, openStreams, print } from './output.ts';

/** These entry points are sandy's own, for the processes that it starts for itself. */
async function start(args: string[]): Promise<number> {
  if (args[0] === '--supervise' && process.send) {
    openStreams();
    return (await import('./detached.ts')).runSupervisor();
  }
  if (args[0] === '--update-in-background' && args[1]) return (await import('./detached.ts')).runImageUpdate(args[1]);
  if (args[0] === '--update-one-session' && args[1]) return (await import('./detached.ts')).runSessionUpdate(args[1]);
  if (args[0] === '--mark-turn' && args[1]) return (await import('./detached.ts')).runTurnMark(args[1]);
  return main(args, stderrLog());
}

async function main(args: string[], log: Log): Promise<number> {
  try {
    const { command, ...invocation } = parseArguments(args);
    log.verbosity = Number(invocation.flags.get('-v') ?? 0);
    const context = processContext(log);
    const loaded = await command.load();
    if ('report' in loaded) {
      print(loaded.report(context));
      return 0;
    }
    openStreams();
    (await import('../workspace/search-path.ts')).dropSandboxedFolders(context);
    const { run } = loaded;
    return await (async () => run(context, invocation))().catch(async (error) => {
      // A system error from below a read-only SANDY_HOME would name some other path, and the wrong cause.
      if (['ENOENT', 'EACCES', 'EROFS', 'EPERM'].includes(errorCode(error) ?? '')) requireWritableHome(context.home);
      if (invocation.flags.has('--dry-run')) throw error;
      if (!(await (await import('./offer-packages.ts')).offerPackages(context, error))) throw error;
      return run(context, invocation);
    });
  } catch (error) {
    openStreams();
    if (error instanceof Interrupted) return error.exitCode;
    // Scripts match this line of the bash sandy's.
    if (error instanceof MissingValue && error.flag === '--validate-config')
      log.info('ERROR: --validate-config requires a path argument');
    const { message, fix, exitCode } = asSandyError(error);
    log.error(message, fix);
    log.detail(2, (error as Error).stack ?? '');
    return exitCode;
  }
}

void start(process.argv.slice(2)).then(exit);
