import type { Context } from '../../host/context.ts';
import { askUntilAnswered } from '../join.ts';
import { callSupervisor } from '../operator-socket.ts';
import type { Description } from '../pane-reports.ts';
import { readRunRecord } from '../run-record.ts';
import type { Named } from '../workspace-lock.ts';
import { START_TIMEOUT_MS } from './readiness.ts';

export interface Status {
  background: boolean;
  /** Absent while the guest does not answer. */
  description?: Description;
}

/** What the sandbox's supervisor says, after waiting out one that is starting or stopping. `undefined` with none. */
export function settledStatus(context: Context, sandbox: Named, signal: AbortSignal): Promise<Status | undefined> {
  const ask = async (): Promise<Status | undefined> => {
    const reply = await callSupervisor(context.home, sandbox.name, 'describe');
    if (!reply) return undefined;
    const description = reply.description as Description | undefined;
    if (reply.background) return description?.open === false ? undefined : { background: true, description };
    return readRunRecord(context.home, sandbox.name)?.plan.daemon === false ? { background: false } : undefined;
  };
  return askUntilAnswered(context, sandbox, signal, ask, START_TIMEOUT_MS);
}
