import { readUsage, type UsageRecord } from '../gateway/usage/stored.ts';
import type { Context } from '../host/context.ts';
import { notMeteredWarning } from '../plan/usage.ts';
import { errorMessage } from '../shared/errors.ts';
import type { SandboxIdentity } from '../store/identity.ts';
import { sandboxDir } from '../store/layout.ts';
import { recordedTask, recordedWorkspace, sandboxIds } from '../store/sandbox-records.ts';
import type { SandboxUsage } from '../store/schemas/usage-types.ts';
import { DAMAGED } from '../store/stored-json.ts';
import { callSupervisor } from '../supervisor/control/client.ts';
import { notRunning } from './network.ts';

/** Of the live sandbox, else of its last run. `undefined` when no run of it has been metered. */
export async function sandboxUsage({ home, log }: Context, id: string): Promise<SandboxUsage | undefined> {
  const live = await callSupervisor(home, id, 'usage', {});
  const record = live ?? readUsage(sandboxDir(home, id));
  if (record !== DAMAGED) return record && present(home, id, record, live !== undefined);
  log.warn(`The token count of ${id} is damaged. Its next launch starts a new one.`);
  return undefined;
}

/** The latest launch first. A sandbox that cannot answer, as one that an earlier sandy runs, is named in a warning. */
export async function allUsage(context: Context): Promise<SandboxUsage[]> {
  const asking = sandboxIds(context.home).map((id) =>
    sandboxUsage(context, id).catch((error) => void context.log.warn(`${id} is left out: ${errorMessage(error)}`)),
  );
  const found = (await Promise.all(asking)).flatMap((usage) => usage ?? []);
  return found.sort((a, b) => b.launched_at.localeCompare(a.launched_at));
}

/** Sets the cap of the live run. `tokens` includes what it has used already. */
export async function setTokenBudget(
  { home, log }: Context,
  sandbox: SandboxIdentity,
  tokens: number,
): Promise<SandboxUsage> {
  const record = await callSupervisor(home, sandbox.id, 'setTokenBudget', { tokens });
  if (!record) throw notRunning(sandbox, 'To cap the next run, set SANDY_TOKEN_BUDGET.');
  for (const { agent, metered } of record.agents) if (!metered) log.warn(notMeteredWarning(agent));
  return present(home, sandbox.id, record, true);
}

function present(home: string, id: string, { format: _, ...figures }: UsageRecord, live: boolean): SandboxUsage {
  const task = recordedTask(sandboxDir(home, id));
  return {
    sandbox: id,
    workspace: recordedWorkspace(sandboxDir(home, id)) ?? null,
    ...(task && { task }),
    live,
    ...figures,
  };
}
