import { selectAgents } from '../agents/index.ts';
import type { Setting } from '../config/file.ts';
import { loadConfig } from '../config/load.ts';
import { gatherFacts } from '../facts/index.ts';
import type { Context } from '../host/context.ts';
import { type LaunchRequest, makePlan, type Planned } from '../plan/index.ts';
import type { Workspace } from '../workspace/identity.ts';

export interface LaunchOptions {
  workspace: Workspace;
  request: LaunchRequest;
  /** The settings that flags gave. */
  settings: Setting[];
  rebuild: boolean;
}

/** Settings and facts in, plan out. */
export async function planLaunch(context: Context, { workspace, request, settings }: LaunchOptions): Promise<Planned> {
  const { log } = context;
  const config = loadConfig(context, workspace.path, settings);
  log.verbosity = config.SANDY_VERBOSE;
  const agents = selectAgents(config.SANDY_AGENT);
  const facts = await gatherFacts(context, workspace, agents, config);
  const planned = makePlan({ config, facts, request, agents });
  log.hide(Object.values(planned.secrets.host));
  for (const warning of planned.warnings) log.warn(warning);
  log.step(`Planned the sandbox ${workspace.name}, with the session nonce ${facts.nonce}`);
  if (log.verbosity >= 3) log.detail(3, JSON.stringify(planned.plan, null, 2));
  return planned;
}
