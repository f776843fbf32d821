import { HEADLESS_FLAGS, withoutContinue } from '../agents/arguments.ts';
import { tokensIn } from '../agents/common/logins.ts';
import { AGENTS, agentsWith } from '../agents/index.ts';
import { parseSettings } from '../agents/settings.ts';
import type { AgentInput, BrokeredKey, BrokerRoute, SignIn } from '../agents/types.ts';
import type { AgentPlan, AgentSecrets } from '../link/guest-plan.ts';
import { SandyError } from '../shared/errors.ts';
import { GUEST_DIR } from '../shared/layout.ts';
import { PROXY_URL } from '../shared/web-fetch.ts';
import { sandboxDir } from '../store/layout.ts';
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
      'invalid_setting',
      `SANDY_CHANNEL_TARGET_PANE=${noticeTarget} names no agent.`,
      `Use a place in the list of agents, from 0 to ${agents.length - 1}.`,
    );
  }
  if (request.remote) requireRemoteControl(input);
  const names = AGENTS.map(({ name }) => name);
  const stray = config.SANDY_LOGINS.find((entry) => entry.includes(':') && !names.includes(entry.replace(/:.*/, '')));
  if (stray)
    throw new SandyError('invalid_setting', `SANDY_LOGINS=${stray} names no agent.`, `Use one of ${names.join(', ')}.`);
  const configuredArgs = config.SANDY_AGENT_ARGS.filter((arg) => !HEADLESS_FLAGS.includes(arg));
  const warnings =
    configuredArgs.length < config.SANDY_AGENT_ARGS.length
      ? ['SANDY_AGENT_ARGS cannot make a launch headless. Give -p on the command line.']
      : [];

  const routes = new Map<string, BrokerRoute>();
  const unbrokered: BrokerRoute[] = [];
  const hostSecrets: Record<string, string> = {};
  const ownLogin = (name: string): string | undefined => facts.agents[name]?.ownLogin;
  const setups = agents.map((agent, index) => ({
    name: agent.name,
    title: agent.title,
    ...agent.plan({
      config,
      files: facts.agents[agent.name]?.files ?? {},
      agentWritable: facts.agents[agent.name]?.agentWritable ?? [],
      hasOwnLogin: ownLogin(agent.name) !== undefined,
      remote: request.remote === true,
      userHome: facts.userHome,
      sandboxHome: facts.sandboxHome,
      sandboxDir: sandboxDir(facts.home, facts.sandbox.id),
      newSession: request.newSession,
      getsNotices: getsNotices && index === noticeTarget,
      channels,
      now: facts.now,
      broker(route, value, headers = {}) {
        // A token that the host renews has no value that could go inside in its place.
        if (!config.SANDY_BROKER && !route.token) {
          unbrokered.push(route);
          return { baseUrl: route.upstream, key: value };
        }
        const named = Object.entries(headers).map(([header, text]) => {
          hostSecrets[`${route.name}:${header}`] = text;
          return [header.toLowerCase(), `${route.name}:${header}`];
        });
        routes.set(route.name, {
          ...route,
          agent: agent.name,
          ...(named.length > 0 && { headers: Object.fromEntries(named) }),
        });
        if (route.secret && !route.token) hostSecrets[route.secret] = value;
        return brokeredKey(route);
      },
    }),
  }));
  const needsTokens = (name: string, { lent }: SignIn): boolean =>
    lent !== undefined || [...routes.values()].some(({ agent, token }) => agent === name && token);
  const signIns = setups.map(({ name, signIn }): [string, SignIn] => [
    name,
    {
      ...signIn,
      source: signIn.source ?? facts.setup?.[name]?.signIn ?? (ownLogin(name) && 'a login made in the sandbox'),
      ...(needsTokens(name, signIn) && { folders: facts.agents[name]?.folders }),
    },
  ]);
  const started = { panes: setups, headless: setups.slice(0, 1), exec: [] }[request.command.kind];
  for (const { name, title, signIn } of started)
    if (!signIn.source && !facts.setup?.[name]?.signIn && !ownLogin(name))
      warnings.push(`${title} has no credentials. ${signIn.hint}`);
  if (withoutContinue(request.agentArgs).length < request.agentArgs.length)
    for (const { title } of agents.slice(0, started.length).filter(({ lacksContinue }) => lacksContinue))
      warnings.push(`${title} has no --continue, so sandy drops it. To go on with a conversation, give --resume.`);
  // As host secrets, they are kept out of logs and handoffs.
  const tokens = setups
    .flatMap(({ name, login, seeds }) => [login, ownLogin(name), ...Object.values(seeds)])
    .flatMap((text) => tokensIn(parseSettings(text)));
  for (const [index, token] of tokens.entries()) hostSecrets[`login:${index}`] = token;
  Object.assign(hostSecrets, ...setups.map((setup) => setup.hostSecrets));

  return {
    plans: setups.map(({ name, env, options }) => ({
      name,
      env: { ...facts.setup?.[name]?.env, ...env },
      options,
      args: [...configuredArgs, ...request.agentArgs],
      ...(configuredArgs.length > 0 && { configuredArgs }),
    })),
    secrets: Object.fromEntries(
      setups.map(({ name, secretEnv, seeds, login }) => [name, { env: secretEnv, seeds, login }]),
    ),
    broker: [...routes.values()],
    signIns: Object.fromEntries(signIns),
    noticeTarget,
    part: {
      mounts: setups.flatMap((setup) => setup.mounts),
      env: { BROWSER: `${GUEST_DIR}/bin/xdg-open` },
      hostSecrets,
      directUpstreams: [
        ...unbrokered.map(({ upstream }) => upstream),
        ...setups.flatMap((setup) => setup.directUpstreams ?? []),
      ],
      credentials: [
        ...unbrokered.flatMap(({ secret, header }) => (header && secret) ?? []),
        ...setups.flatMap((setup) => setup.credentials ?? []),
      ],
      hints: setups.flatMap((setup) => setup.hints ?? []),
      warnings: [...warnings, ...setups.flatMap((setup) => setup.warnings)],
    },
  };
}

function requireRemoteControl({ agents }: PlanInput): void {
  if (agents.length === 1 && agents[0]?.features.includes('remote')) return;
  const able = agentsWith('remote').map(({ name }) => name);
  throw new SandyError(
    'invalid_setting',
    `--remote works only with ${able.join(' or ')} alone.`,
    `Add --agent ${able[0]}, or leave --remote out.`,
  );
}

/** What an agent gets in place of a key that stays on the host. */
export function brokeredKey(route: BrokerRoute): BrokeredKey {
  return { baseUrl: `${PROXY_URL}/${route.name}`, key: placeholderFor(route.name) };
}

export function placeholderFor(name: string): string {
  return `sandy-placeholder-for-${name}`;
}
