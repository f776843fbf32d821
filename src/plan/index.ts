import type { Agent } from '../agents/types.ts';
import { checkpointSettings } from '../checkpoints/settings.ts';
import type { Config } from '../config/keys.ts';
import type { Facts } from '../facts/index.ts';
import type { Mount } from '../shared/mounts.ts';
import { utcSeconds } from '../shared/text.ts';
import { mountsDir, runDir, sandboxDir } from '../store/layout.ts';
import { mappedPath } from '../workspace/placement.ts';
import { planAgents } from './agents.ts';
import { planCaches } from './caches.ts';
import { planChannels } from './channels.ts';
import { planCluster } from './cluster.ts';
import { planGitDefaults } from './git-defaults.ts';
import { planHandoff } from './handoff.ts';
import { planImage } from './image.ts';
import { planLimits } from './limits.ts';
import { arrangeMounts } from './mount-order.ts';
import { planNetwork } from './network.ts';
import { extraEnvWithPreload } from './npm-tokens.ts';
import { planPackages } from './packages.ts';
import { planProtection, requireHomeUnexposed } from './protection.ts';
import { planSandbox } from './sandbox.ts';
import { planScreenshots } from './screenshots.ts';
import { placeSetup, planExtraEnv, planSetup } from './setup.ts';
import type { LaunchCommand, Plan, PlanPart, Secrets } from './types.ts';
import { planUsage, unmeteredWays } from './usage.ts';

/** What the command line asks for, beyond settings. */
export interface LaunchRequest {
  command: LaunchCommand;
  agentArgs: string[];
  newSession: boolean;
  daemon: boolean;
  remote?: boolean;
  /** Stdin or stdout is none. */
  lacksTerminal?: boolean;
}

export interface PlanInput {
  config: Config;
  facts: Facts;
  request: LaunchRequest;
  agents: Agent[];
}

export interface Planned {
  plan: Plan;
  secrets: Secrets;
  warnings: string[];
}

/** Pure. Throws a `SandyError` when the settings do not fit together. */
export function makePlan(input: PlanInput): Planned {
  const { config, facts, request } = input;
  const { sandbox, workspace, home } = facts;
  const { handoff, parts: handoffParts } = planHandoff(input);
  const channels = planChannels(input);
  const image = planImage(input);
  const agents = planAgents(input, { getsNotices: Boolean(handoff ?? channels.telegram), channels: channels.plugins });
  const setups = Object.entries(facts.setup ?? {});
  const broker = [...agents.broker, ...setups.flatMap(([, { routes }]) => routes)];
  const partlyMetered = input.agents
    .map(({ name }) => name)
    .filter((name) => unmeteredWays(input, broker, name, agents.signIns[name]).length > 0);
  const parts: PlanPart[] = [
    planSandbox(input),
    planPackages(input),
    planCaches(input),
    image.part,
    agents.part,
    planUsage(input, broker, agents.signIns),
    planSetup(input),
    planExtraEnv(input),
    planScreenshots(input),
    channels.part,
    ...handoffParts,
  ];
  const network = planNetwork(input, parts);
  parts.push(...network.parts, planGitDefaults(input));
  const mountsSoFar = (): Mount[] => parts.flatMap((part) => part.mounts ?? []);
  requireHomeUnexposed(input, mountsSoFar());
  parts.push(planProtection(input, mountsSoFar()), { secretEnv: extraEnvWithPreload(input) });
  const setup = placeSetup(input, mountsSoFar());
  parts.push({ mounts: setup.mounts });

  const secretEnv = merged(parts, 'secretEnv');
  const variables = [secretEnv, ...Object.values(agents.secrets).map(({ env }) => env)].flatMap(Object.keys);
  const plan: Plan = {
    format: 1,
    sandbox,
    workspace: { ...workspace, name: sandbox.id },
    home,
    sandboxDir: sandboxDir(home, sandbox.id),
    runDir: runDir(home, sandbox.id),
    mountsDir: mountsDir(home, sandbox.id, facts.runId),
    user: facts.user,
    launchedAt: utcSeconds(facts.now),
    nonce: facts.nonce,
    daemon: request.daemon,
    command: request.command,
    image: image.image,
    limits: planLimits(config, facts),
    timeZone: facts.timeZone,
    gpu: config.SANDY_GPU?.replaceAll(' ', ''),
    engine: config.SANDY_ENGINE,
    link: config.SANDY_LINK,
    cluster: planCluster(input, parts),
    ...(config.SANDY_RUNTIME && { runtime: config.SANDY_RUNTIME }),
    mounts: arrangeMounts(mountsSoFar()),
    guards: facts.protection?.guards,
    checkpoints: { isOn: config.SANDY_CHECKPOINTS, ...checkpointSettings(config) },
    ...(sandbox.task !== undefined && { task: { copy: config.SANDY_TASK_COPY, setUp: config.SANDY_TASK_SETUP } }),
    network: network.network,
    ...(partlyMetered.length > 0 && { partlyMetered }),
    ...(config.SANDY_TOKEN_BUDGET && { tokenBudget: config.SANDY_TOKEN_BUDGET }),
    broker,
    ...(setups.length > 0 && {
      setup: Object.fromEntries(setups.map(([name, { goesIn, notes }]) => [name, { goesIn, notes }])),
    }),
    admitted: { brokered: config.SANDY_BROKER, variables },
    signIns: agents.signIns,
    noticeTarget: agents.noticeTarget,
    ...(handoff && { handoff }),
    telegram: channels.telegram,
    ...(request.daemon && config.SANDY_NOTIFY && { notify: { command: config.SANDY_NOTIFY_COMMAND } }),
    hints: parts.flatMap((part) => part.hints ?? []),
    guest: {
      workspace: workspace.sandboxPath,
      mappedWorkspace: mappedPath(workspace.path, facts.userHome),
      home: facts.sandboxHome,
      homeAliases: facts.homeAliases,
      env: merged(parts, 'env'),
      path: parts.flatMap((part) => part.path ?? []),
      gitConfig: parts.flatMap((part) => part.gitConfig ?? []),
      network: network.guest,
      homeLinks: merged(parts, 'homeLinks'),
      agents: agents.plans,
      note: parts.flatMap((part) => part.note ?? []).join('\n\n'),
      skills: parts.flatMap((part) => part.skills ?? []),
    },
  };
  const secrets = {
    host: merged(parts, 'hostSecrets'),
    guest: {
      env: secretEnv,
      agents: Object.fromEntries(
        Object.entries(agents.secrets).map(([name, own]) => [name, { ...own, setup: setup.carried[name] }]),
      ),
    },
  };
  return { plan, secrets, warnings: parts.flatMap((part) => part.warnings ?? []) };
}

function merged(parts: PlanPart[], field: 'env' | 'secretEnv' | 'hostSecrets' | 'homeLinks'): Record<string, string> {
  return Object.assign({}, ...parts.map((part) => part[field]));
}
