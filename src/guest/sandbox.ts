import { agentNamed } from '../agents/index.ts';
import type { AgentInside, AgentPlace } from '../agents/types.ts';
import type { GuestPlan, GuestSecrets } from '../link/guest-plan.ts';
import { FALLBACK_BIN } from '../shared/layout.ts';
import { type Argv, findProgram, run } from '../shared/run.ts';
import { rustupVariables } from './project-setup/rustup.ts';
import { synthkitSkills } from './project-setup/synthkit.ts';

/** The guest's view of its sandbox. */
export interface Sandbox {
  plan: GuestPlan;
  /** The environment that all commands share. */
  env: NodeJS.ProcessEnv;
  agents: GuestAgent[];
}

export interface GuestAgent {
  inside: AgentInside;
  /** Its `env` includes the agent's secret variables. */
  place: AgentPlace;
}

export async function describeSandbox(plan: GuestPlan, secrets: GuestSecrets): Promise<Sandbox> {
  const env = sharedEnvironment(plan, secrets);
  const skills = [...plan.skills, ...synthkitSkills(env.PATH)];
  const agents = plan.agents.map(async (agent): Promise<GuestAgent> => {
    const { env: secretEnv = {}, seeds = {} } = secrets.agents[agent.name] ?? {};
    const own = { ...agent.env, ...secretEnv };
    const run: AgentPlace['run'] = (argv, timeoutMs) => attempt({ plan, env: { ...env, ...own } }, argv, timeoutMs);
    const { home, workspace, mappedWorkspace, note } = plan;
    const where = { home, workspace, mappedWorkspace, note, skills };
    return {
      inside: await agentNamed(agent.name).inside(),
      place: { ...agent, ...where, env: own, seeds, run },
    };
  });
  return { plan, env, agents: await Promise.all(agents) };
}

/** Runs a program in the workspace. Gives the end of its complaint if it fails. */
export async function attempt(
  { plan, env }: Omit<Sandbox, 'agents'>,
  argv: Argv,
  timeoutMs = 30_000,
): Promise<string | undefined> {
  const { status, stdout, stderr, timedOut } = await run(argv, { env, cwd: plan.workspace, timeoutMs });
  if (status === 0) return undefined;
  if (timedOut) return `it did not end within ${timeoutMs / 1000} s`;
  if (!findProgram(argv[0], env.PATH)) return `the sandbox has no ${argv[0]}`;
  return (stderr.trim() || stdout.trim()).replace(/\s+/g, ' ').slice(-300) || `status ${status}`;
}

function sharedEnvironment(plan: GuestPlan, secrets: GuestSecrets): NodeJS.ProcessEnv {
  const venv = plan.env.SANDY_VENV_OVERLAY_ACTIVE && `${plan.workspace}/.venv`;
  const searchPath = [...(venv ? [`${venv}/bin`] : []), ...plan.path, process.env.PATH, FALLBACK_BIN].join(':');
  return {
    // An engine unsets a variable by making it empty.
    ...Object.fromEntries(Object.entries(process.env).filter(([, value]) => value)),
    ...rustupVariables(plan.home),
    ...plan.env,
    ...secrets.env,
    ...(venv && { VIRTUAL_ENV: venv }),
    PATH: searchPath,
    SANDY_PATH: searchPath,
    PWD: plan.workspace,
  };
}
