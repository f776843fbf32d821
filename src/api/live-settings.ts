// A sandbox keeps the settings that it started with, so a command that asks for others must not join it unawares.

import { autoApproves } from '../config/approvals.ts';
import type { Setting } from '../config/file.ts';
import { isOnInEnvironment } from '../config/keys.ts';
import { configFrom, readSources } from '../config/load.ts';
import { configFilesChangedSince } from '../config/sources.ts';
import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { printable } from '../shared/text.ts';
import { placeOf, type SandboxIdentity } from '../store/identity.ts';
import { callSupervisor } from '../supervisor/control/client.ts';
import { readRunRecord, runRecordTime } from '../supervisor/run-record.ts';
import { commandFrom } from '../workspace/identity.ts';

/** Throws if the settings name a runtime, and the live sandbox was not started with it. */
export function requireLiveRuntime(context: Context, sandbox: SandboxIdentity, flags: Setting[] = []): void {
  const record = readRunRecord(context.home, sandbox.id);
  const wanted = record && wantedRuntime(context, sandbox, flags);
  if (!record || wanted === undefined || wanted === record.plan.runtime) return;
  const running = record.plan.runtime ?? "its engine's default runtime";
  throw new SandyError(
    'sandbox_busy',
    `SANDY_RUNTIME is ${wanted}, but the sandbox in ${placeOf(sandbox)} is running with ${running}.`,
    `End it, then launch again. For a background sandbox: ${commandFrom(context, sandbox)} --stop`,
  );
}

/** For a command that finds the sandbox live, and so starts no run. */
export async function warnOfUnusedSettings(context: Context, sandbox: SandboxIdentity): Promise<void> {
  const { home, env, log } = context;
  const since = runRecordTime(home, sandbox.id);
  const plan = readRunRecord(home, sandbox.id)?.plan;
  if (since === undefined || !plan) return;
  const end = plan.daemon ? `End it with ${commandFrom(context, sandbox)} --stop` : 'End it';
  const warn = (what: string): void =>
    log.warn(`The sandbox was running already, so ${what}. ${end}, and launch again.`);
  for (const path of configFilesChangedSince(context, sandbox.workspace, since))
    warn(`it lacks your change to ${printable(path)}`);
  if (plan.network.mode !== 'strict' && isOnInEnvironment(env, 'SANDY_EGRESS_STRICT'))
    warn('SANDY_EGRESS_STRICT had no effect');
  await warnOfUnusedBudget(context, sandbox);
}

async function warnOfUnusedBudget(context: Context, sandbox: SandboxIdentity): Promise<void> {
  const { home, env, log } = context;
  const asked = env.SANDY_TOKEN_BUDGET;
  const live = asked ? await callSupervisor(home, sandbox.id, 'usage', {}).catch(() => undefined) : undefined;
  if (live && (live.token_budget ?? Infinity) > Number(asked))
    log.warn(
      `The sandbox was running already, so SANDY_TOKEN_BUDGET had no effect. Use ${commandFrom(context, sandbox)} --token-budget ${asked}.`,
    );
}

function wantedRuntime(context: Context, { workspace }: SandboxIdentity, flags: Setting[]): string | undefined {
  try {
    const sources = readSources(context, workspace);
    return configFrom(context, sources, { approved: autoApproves(context), flags }).SANDY_RUNTIME;
  } catch (error) {
    if (!(error instanceof SandyError)) throw error;
    // A mistake in some other setting should not lock the operator out of a running sandbox.
    context.log.warn(`${error.message} So the running sandbox's runtime was not compared with your config files.`);
    return context.env.SANDY_RUNTIME || undefined;
  }
}
