import type { Socket } from 'node:net';
import type { KeyName } from '../../config/keys.ts';
import { KEY_NAMES } from '../../config/keys.ts';
import { configFrom, readSources } from '../../config/load.ts';
import type { Context } from '../../host/context.ts';
import { egressMode } from '../../plan/network.ts';
import { SandyError } from '../../shared/errors.ts';
import { openRequest } from '../../supervisor/control/client.ts';
import { settingDigest } from '../../supervisor/control/protocol.ts';
import type { RunRecord } from '../../supervisor/run-record.ts';
import { readRunRecord } from '../../supervisor/run-record.ts';
import { askUntilAnswered, reviveIfOrphaned } from '../join.ts';
import { joinOrStart, startSandbox } from '../launch.ts';
import { requireLiveRuntime } from '../live-settings.ts';
import type { LaunchOptions } from '../planning/index.ts';
import type { Asked } from './launch-options.ts';

/** Keeps a live sandbox from ending while a handle uses it. */
export interface Hold {
  record: RunRecord;
  /** It closes when the sandbox ends. Absent with a supervisor of an earlier release, which counts no handles. */
  socket: Socket | undefined;
  joined: boolean;
}

/** Joins the live sandbox, or starts one that ends when its last user has left. */
export function openSandboxFor(context: Context, asked: Asked, signal: AbortSignal): Promise<Hold> {
  const start = async (): Promise<Hold> => {
    const supervisor = await startSandbox(context, asked.launch, signal);
    try {
      const hold = await holdLive(context, asked, signal, { isOwn: true });
      if (!hold)
        throw new SandyError('start_failed', 'The sandbox ended as soon as it had started.', 'Run sandy --doctor.');
      supervisor.stopWhenUnused();
      return { ...hold, joined: false };
    } catch (error) {
      await supervisor.stop();
      throw error;
    }
  };
  return joinOrStart(async () => {
    await reviveIfOrphaned(context, asked.launch.sandbox, signal);
    return holdLive(context, asked, signal);
  }, start);
}

/** `undefined` when no sandbox is live. Throws if the live one lacks a setting or an agent that was asked for. */
export function holdLive(
  context: Context,
  { launch, given, agents }: Asked,
  signal: AbortSignal,
  { isOwn = false } = {},
): Promise<Hold | undefined> {
  const { sandbox } = launch;
  const refuse = (what: string): never => {
    throw new SandyError(
      'sandbox_busy',
      `A sandbox is running in ${sandbox.workspace}, and ${what}.`,
      'End it first, or leave that option out to take it as it is.',
    );
  };
  return askUntilAnswered(context, sandbox, signal, async () => {
    const record = readRunRecord(context.home, sandbox.id);
    if (!record) return undefined;
    const missing = agents.find((agent) => !record.plan.guest.agents.some(({ name }) => name === agent));
    if (missing) refuse(`it does not have the agent ${missing}`);
    const wanted = isOwn ? undefined : wantedSettings(context, launch, given);
    if (wanted?.isStrict && record.plan.network.mode !== 'strict') refuse('its egress is not strict');
    if (!isOwn) requireLiveRuntime(context, sandbox, launch.settings);
    const request = { settings: wanted?.required ?? {}, compare: wanted?.fromEnv };
    const answer = await openRequest(context.home, sandbox.id, 'hold', request, signal).catch((error) => {
      // A supervisor of an earlier release does not know the request.
      if (signal.aborted || !(error instanceof SandyError)) throw error;
      return { reply: { held: true, differing: given, unlike: [] }, stream: undefined };
    });
    const { held, differing = [], unlike = [] } = answer?.reply ?? {};
    if (differing.length > 0) refuse(`it is not known to have your ${differing.join(', ')}`);
    if (held && unlike.length > 0)
      context.log.warn(`The sandbox was running already, and keeps its own values of: ${unlike.join(', ')}.`);
    return held ? { record, socket: answer?.stream, joined: true } : undefined;
  });
}

/** The digests of the settings that the options give, and of those that only the environment does. */
function wantedSettings(
  context: Context,
  { sandbox, settings: flags }: LaunchOptions,
  given: KeyName[],
): Record<'required' | 'fromEnv', Record<string, string>> & { isStrict: boolean } {
  const config = configFrom(context, readSources(context, sandbox.workspace), { approved: false, flags });
  const digests = (names: KeyName[]): Record<string, string> =>
    Object.fromEntries(names.map((name) => [name, settingDigest(config, name)]));
  const passedOver: KeyName[] = [...given, 'SANDY_AGENT', 'SANDY_VERBOSE'];
  const fromEnv = KEY_NAMES.filter((name) => context.env[name] && !passedOver.includes(name));
  return { required: digests(given), fromEnv: digests(fromEnv), isStrict: egressMode(config) === 'strict' };
}
