import { agentNamed } from '../agents/index.ts';
import type { AgentInside, AgentPlace } from '../agents/types.ts';
import type { GuestPlan, GuestSecrets } from '../link/guest-plan.ts';
import { SANDBOX_HOME } from '../shared/layout.ts';

/** The guest's view of its sandbox. */
export interface Sandbox {
  plan: GuestPlan;
  /** The environment that all commands share. */
  env: NodeJS.ProcessEnv;
  agents: Resident[];
}

export interface Resident {
  inside: AgentInside;
  /** Its `env` includes the agent's secret variables. */
  place: AgentPlace;
}

export async function describeSandbox(plan: GuestPlan, secrets: GuestSecrets): Promise<Sandbox> {
  const searchPath = [...plan.path, process.env.PATH].join(':');
  const agents = plan.agents.map(async (agent): Promise<Resident> => {
    const { env = {}, seeds = {} } = secrets.agents[agent.name] ?? {};
    const where = { home: SANDBOX_HOME, workspace: plan.workspace, note: plan.note, skills: plan.skills };
    return {
      inside: await agentNamed(agent.name).inside(),
      place: { ...agent, ...where, env: { ...agent.env, ...env }, seeds },
    };
  });
  return {
    plan,
    env: {
      // An engine unsets a variable by making it empty.
      ...Object.fromEntries(Object.entries(process.env).filter(([, value]) => value)),
      ...plan.env,
      ...secrets.env,
      PATH: searchPath,
      SANDY_PATH: searchPath,
      PWD: plan.workspace,
    },
    agents: await Promise.all(agents),
  };
}
