import { spawn } from 'node:child_process';
import { chooseEngine } from '../../engines/index.ts';
import type { Context } from '../../host/context.ts';
import type { TerminalSize } from '../../link/protocol.ts';
import { errorFromJson, SandyError } from '../../shared/errors.ts';
import { distPath } from '../../shared/release.ts';
import { interruption } from '../../shared/waiting.ts';
import type { SandboxIdentity } from '../../store/identity.ts';
import { sandboxDir } from '../../store/layout.ts';
import { requireWritableHome } from '../../store/writable-home.ts';
import type { DaemonConfig, Progress } from '../../supervisor/daemon.ts';
import { BusyError } from '../../supervisor/lock.ts';
import { awaitPrompts, type Describe } from '../../supervisor/readiness.ts';
import { recoverCrashedRun } from '../../supervisor/recovery/index.ts';
import { outlivesSupervisor } from '../../supervisor/recovery/leftovers.ts';
import { runState } from '../../supervisor/run-record.ts';
import { argsForRestart, readStartOptions, restoreSettings, settingsIn } from '../../supervisor/start-options.ts';
import { showUnread } from '../../supervisor/unread-log.ts';
import { requireLiveRuntime, warnOfUnusedSettings } from '../live-settings.ts';
import type { PlannedLaunch } from '../planning/index.ts';
import { type LaunchOptions, planLaunch } from '../planning/index.ts';
import { settledStatus } from './status.ts';
import { fetchSecrets } from './successor-secrets.ts';

export interface StartRequest extends LaunchOptions {
  /** Of the panes, until a terminal attaches. */
  size?: TerminalSize;
}

const START_AGAIN = 'Run the same command again.';

/** Resolves once each agent is at its prompt in the background. False if they were there already. */
export async function startInBackground(context: Context, asked: StartRequest, signal: AbortSignal): Promise<boolean> {
  const { sandbox } = asked;
  for (;;) {
    await revive(context, sandbox, signal, { unlessDown: true });
    if ((await settledStatus(context, sandbox, signal))?.background) {
      requireLiveRuntime(context, sandbox, asked.settings);
      const describe: Describe = async () => {
        const status = await settledStatus(context, sandbox, signal);
        if (status) return status.description;
        throw new SandyError('start_failed', 'The supervisor ended before the agents were ready.', START_AGAIN);
      };
      const signIns = runState(context.home, sandbox.id).record?.plan.signIns ?? {};
      const place = { signIns, sandbox, sandboxDir: sandboxDir(context.home, sandbox.id) };
      for (const note of await awaitPrompts(describe, place, signal)) context.log.warn(note);
      showUnread(context, sandbox.id);
      await warnOfUnusedSettings(context, sandbox);
      return false;
    }
    requireWritableHome(context.home);
    try {
      await recoverCrashedRun(context, sandbox);
    } catch (error) {
      // Another `--start` may have just taken the lock.
      if (
        error instanceof BusyError &&
        error.joinable &&
        (await settledStatus(context, sandbox, signal))?.background !== false
      )
        continue;
      throw error;
    }
    const options = asBefore(context, asked);
    if (await startPlanned(context, await planLaunch(context, options), options, signal)) return true;
  }
}

/** False when another sandy took the lock first. */
export async function startPlanned(
  context: Context,
  { plan, secrets, config }: PlannedLaunch,
  options: StartRequest,
  signal: AbortSignal,
): Promise<boolean> {
  const engine = await chooseEngine(context, plan);
  await engine.prepare(plan.image, { effort: options.rebuild ? 'rebuild' : 'trust', signal });
  const agents = {
    name: 'SANDY_AGENT',
    text: plan.guest.agents.map(({ name }) => name).join(','),
    origin: 'the first --start',
  };
  const settings = options.settings.filter(({ name }) => !['SANDY_AGENT', 'SANDY_VERBOSE'].includes(name));
  const startOptions = {
    settings: [...settings, agents],
    agentArgs: options.request.agentArgs,
    variables: settingsIn(context.env),
  };
  const { size = { columns: 200, rows: 50 } } = options;
  return detach(context, { plan, secrets, config, engine: engine.name, fresh: { size, startOptions } }, signal);
}

/** Gives agents that outlived their supervisor a new one, with the policy that they were started under. */
export async function revive(
  context: Context,
  sandbox: SandboxIdentity,
  signal: AbortSignal,
  { unlessDown = false } = {},
): Promise<void> {
  const { holder, record } = runState(context.home, sandbox.id);
  if (holder?.alive || !record) return;
  // If the engine is down, `recoverCrashedRun` reports that, unless the operator has chosen another engine.
  const running = await outlivesSupervisor(context, record).catch((error) =>
    unlessDown ? false : Promise.reject(error),
  );
  if (!running) return;
  context.log.info('The sandbox has lost its supervisor. Starting a new one…');
  const plan = { ...record.plan, daemon: true };
  await detach(context, { plan, secrets: await fetchSecrets(context, plan), engine: record.engine }, signal);
}

/** A bare `--start` after a crash or a reboot brings back what was running. */
function asBefore({ env, home, log }: Context, options: StartRequest): StartRequest {
  const { sandbox, request, settings } = options;
  const startOptions = readStartOptions(home, sandbox.id);
  if (!startOptions || request.agentArgs.length > 0 || settings.some(({ name }) => name === 'SANDY_AGENT'))
    return options;
  restoreSettings(env, startOptions);
  log.info('Starting the agents, arguments and settings that were running before. After --stop they are forgotten.');
  const agentArgs = argsForRestart(startOptions);
  if (agentArgs.length < startOptions.agentArgs.length) log.info('The prompt of the first --start is not run again.');
  return { ...options, settings: [...startOptions.settings, ...settings], request: { ...request, agentArgs } };
}

async function detach(
  { env, home, log }: Context,
  config: Omit<DaemonConfig, 'verbosity'>,
  signal: AbortSignal,
): Promise<boolean> {
  // Both V8 flags keep an idle supervisor's memory low.
  const args = ['--max-semi-space-size=4', '--v8-pool-size=1', distPath('sandy.cjs'), '--supervise'];
  const child = spawn(process.execPath, args, {
    env: { ...env, SANDY_HOME: home },
    cwd: '/',
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  const gone = new Promise((resolve) => child.once('close', resolve).on('error', resolve));
  child.send({ ...config, verbosity: log.verbosity });
  const outcome = await new Promise<Progress | undefined>((resolve) => {
    child.on('message', (progress: Progress) => ('entry' in progress ? log.write(progress.entry) : resolve(progress)));
    void Promise.race([gone, interruption(signal)]).finally(() => resolve(undefined));
  });
  const isReady = outcome !== undefined && 'ready' in outcome;
  // A takeover goes on when this command is interrupted, since a supervisor that is told to stop ends its agents.
  if (isReady || (signal.aborted && !config.fresh)) {
    if (child.connected) child.disconnect();
    child.unref();
    if (!isReady) signal.throwIfAborted();
    return true;
  }
  child.kill('SIGTERM');
  await gone;
  if (signal.aborted) log.info('The start was interrupted, so its agents were ended.');
  signal.throwIfAborted();
  if (!outcome || !('failed' in outcome))
    throw new SandyError('start_failed', 'The supervisor died while it was starting.', START_AGAIN);
  if (outcome.lostLock) return false;
  throw errorFromJson(outcome.failed);
}
