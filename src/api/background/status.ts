import type { Context } from '../../host/context.ts';
import type { SandboxIdentity } from '../../store/identity.ts';
import { callSupervisor } from '../../supervisor/control/client.ts';
import type { Description } from '../../supervisor/pane-reports.ts';
import { START_TIMEOUT_MS } from '../../supervisor/readiness.ts';
import { readRunRecord } from '../../supervisor/run-record.ts';
import { askUntilAnswered } from '../join.ts';

export interface Status {
  background: boolean;
  /** Absent while the guest does not answer. */
  description?: Description;
}

/** What the sandbox's supervisor says, after waiting out one that is starting or stopping. `undefined` with none. */
export function settledStatus(
  context: Context,
  sandbox: SandboxIdentity,
  signal: AbortSignal,
): Promise<Status | undefined> {
  const ask = async (): Promise<Status | undefined> => {
    const reply = await callSupervisor(context.home, sandbox.id, 'describe', {});
    if (!reply) return undefined;
    const { description } = reply;
    if (reply.background) return description?.open === false ? undefined : { background: true, description };
    return readRunRecord(context.home, sandbox.id)?.plan.daemon === false ? { background: false } : undefined;
  };
  return askUntilAnswered(context, sandbox, signal, ask, START_TIMEOUT_MS);
}
