// A sandbox keeps the OCI runtime that it started with, so a command that asks for another must not join it unawares.

import { autoApproves } from '../config/approvals.ts';
import type { Setting } from '../config/file.ts';
import { configFrom, readSources } from '../config/load.ts';
import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { placeOf, type SandboxIdentity } from '../store/identity.ts';
import { readRunRecord } from '../supervisor/run-record.ts';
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
