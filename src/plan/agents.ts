import { HEADLESS_FLAGS } from '../agents/arguments.ts';
import type { AgentInput, BrokerRoute, SignIn } from '../agents/types.ts';
import { sandboxDir } from '../host/home.ts';
import type { AgentPlan, AgentSecrets } from '../link/guest-plan.ts';
import { SandyError } from '../shared/errors.ts';
import { brokeredKey } from './broker.ts';
import type { PlanInput } from './index.ts';
import type { PlanPart } from './types.ts';

export interface PlannedAgents {
  plans: AgentPlan[];
  secrets: Record<string, AgentSecrets>;
  broker: BrokerRoute[];
  signIns: Record<string, SignIn>;
  noticeTarget: number;
  part: PlanPart;
}

/** `getsNotices`: some feature of this launch may start turns. */
export function planAgents(
  input: PlanInput,
  { getsNotices, channels }: Pick<AgentInput, 'getsNotices' | 'channels'>,
): PlannedAgents {
  const { config, facts, request, agents } = input;
  const noticeTarget = config.SANDY_CHANNEL_TARGET_PANE;
  if (getsNotices && noticeTarget >= agents.length) {
    throw new SandyError(
      `SANDY_CHANNEL_TARGET_PANE=${noticeTarget} names no agent.`,
      `Use a place in the list of agents, from 0 to ${agents.length - 1}.`,
    );
  }
  const standingArgs = config.SANDY_AGENT_ARGS.filter((arg) => !HEADLESS_FLAGS.includes(arg));
  const warnings =
    standingArgs.length < config.SANDY_AGENT_ARGS.length
      ? ['SANDY_AGENT_ARGS cannot make a launch headless. Give -p on the command line.']
      : [];

  const routes = new Map<string, BrokerRoute>();
  const unbrokered: BrokerRoute[] = [];
  const hostSecrets: Record<string, string> = {};
  const setups = agents.map((agent, index) => ({
    name: agent.name,
    ...agent.plan({
      config,
      files: facts.agentFiles[agent.name] ?? {},
      userHome: facts.userHome,
      sandboxDir: sandboxDir(facts.home, facts.workspace.name),
      newSession: request.newSession,
      getsNotices: getsNotices && index === noticeTarget,
      channels,
      now: facts.now,
      broker(route, value) {
        if (!config.SANDY_BROKER) {
          unbrokered.push(route);
          return { baseUrl: route.upstream, key: value };
        }
        routes.set(route.name, route);
        hostSecrets[route.secret] = value;
        return brokeredKey(route);
      },
    }),
  }));

  return {
    plans: setups.map(({ name, env, options }) => ({
      name,
      env,
      options,
      args: [...standingArgs, ...request.agentArgs],
    })),
    secrets: Object.fromEntries(setups.map(({ name, secretEnv, seeds }) => [name, { env: secretEnv, seeds }])),
    broker: [...routes.values()],
    signIns: Object.fromEntries(setups.map(({ name, signIn }) => [name, signIn])),
    noticeTarget,
    part: {
      mounts: setups.flatMap((setup) => setup.mounts),
      hostSecrets,
      directUpstreams: unbrokered.map(({ upstream }) => upstream),
      credentials: [...unbrokered.map(({ secret }) => secret), ...setups.flatMap((setup) => setup.credentials ?? [])],
      warnings: [...warnings, ...setups.flatMap((setup) => setup.warnings)],
    },
  };
}
