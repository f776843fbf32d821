import { selectAgents } from '../agents/index.ts';
import type { Setting } from '../config/file.ts';
import { loadConfig } from '../config/load.ts';
import { gatherFacts } from '../facts/index.ts';
import type { Context } from '../host/context.ts';
import { type LaunchRequest, makePlan, type Planned } from '../plan/index.ts';
import type { Plan, Secrets } from '../plan/types.ts';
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

/** The secrets for a plan that is already running, from where a launch would find them now. */
export async function fetchSecrets(context: Context, plan: Plan): Promise<Secrets> {
  const agents = {
    name: 'SANDY_AGENT',
    text: plan.guest.agents.map(({ name }) => name).join(','),
    origin: 'the running sandbox',
  };
  const request = { command: plan.command, agentArgs: [], newSession: false, daemon: true };
  const { secrets } = await planLaunch(context, {
    workspace: plan.workspace,
    request,
    settings: [agents],
    rebuild: false,
  });
  for (const { secret } of plan.broker.filter((route) => !secrets.host[route.secret])) {
    context.log.warn(`The sandbox was started with ${secret}, which is not set now. Set it, then restart the sandbox.`);
  }
  return secrets;
}
