import { type History, withHistory } from '../../checkpoints/history.ts';
import { endOverdueRun } from '../../checkpoints/runs.ts';
import { checkpointSettings } from '../../checkpoints/settings.ts';
import { configFrom, readSources } from '../../config/load.ts';
import type { Context } from '../../host/context.ts';
import type { SandboxIdentity } from '../../store/identity.ts';
import { requireTaskExists } from '../../workspace/identity.ts';
import { synchroniseCopy } from './remote.ts';

/** `openStoredHistory`, for a `use` that reads the workspace or the task's copy as it is now. */
export async function openHistory<T>(
  context: Context,
  sandbox: SandboxIdentity,
  use: (history: History) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  await synchroniseCopy(context, sandbox, signal);
  return openStoredHistory(context, sandbox, (history) => endOverdueRun(history).then(() => use(history)), signal);
}

/** Runs `use` with the store locked, under the settings that the workspace has now. */
export function openStoredHistory<T>(
  context: Context,
  sandbox: SandboxIdentity,
  use: (history: History) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  requireTaskExists(context, sandbox);
  const sources = readSources(context, sandbox.workspace);
  const config = configFrom(context, sources, { approved: sources.pending.length === 0, flags: [] });
  return withHistory(context, sandbox, checkpointSettings(config), use, signal);
}
