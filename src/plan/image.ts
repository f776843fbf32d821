import { join } from 'node:path';
import { agentsWith } from '../agents/index.ts';
import type { Agent } from '../agents/types.ts';
import { SKILL_PACKS, type SkillPack } from '../images/skill-packs.ts';
import { chooseToolchains } from '../images/toolchains.ts';
import type { ImagePlan } from '../images/types.ts';
import { SandyError } from '../shared/errors.ts';
import { SKILLS_DIR } from '../shared/layout.ts';
import type { PlanInput } from './index.ts';
import type { PlanPart } from './types.ts';

export function planImage(input: PlanInput): { image: ImagePlan; part: PlanPart } {
  const { config, facts, agents } = input;
  const pins = new Map(config.SANDY_AGENT_VERSIONS.map((entry) => entry.split('@') as [string, string]));
  const packs = choosePacks(input);
  const image: ImagePlan = {
    base: config.SANDY_BASE_IMAGE,
    toolchains: chooseToolchains([...config.SANDY_TOOLCHAINS, ...packs.flatMap(({ toolchains }) => toolchains)]),
    agents: [...agents, ...acpAdapter(input)].map(({ name, install }) => ({
      name,
      ...install,
      version: pins.get(name) ?? facts.image.versions[name] ?? 'latest',
      pinned: pins.has(name),
    })),
    skillPacks: packs.map(({ name, repo, fallback }) => ({
      name,
      repo,
      version: facts.image.versions[name] ?? fallback,
    })),
    project: facts.image.project,
    caCerts: config.SANDY_CA_CERTS,
    network: config.SANDY_BUILD_NETWORK,
    registry: facts.npm.registry,
    repository: config.SANDY_KUBERNETES_REPOSITORY,
    prebuilt: config.SANDY_KUBERNETES_IMAGE,
  };
  const part: PlanPart = {
    path: packs.map(({ name }) => `${SKILLS_DIR}/${name}/bin`),
    // A symlink and not a mount: the source of a mount would lie in the workspace, where the agent could swap it.
    homeLinks: Object.fromEntries(
      packs.map(({ stateFolder }) => [
        `${facts.sandboxHome}/${stateFolder}`,
        join(facts.workspace.sandboxPath, stateFolder),
      ]),
    ),
  };
  return { image, part };
}

/** It is installed as an agent is, and only for a launch that serves an editor. */
function acpAdapter({ request: { command }, agents }: PlanInput): Pick<Agent, 'name' | 'install'>[] {
  if (command.kind !== 'headless' || !command.acp) return [];
  const [agent, ...others] = agents;
  if (agent?.features.includes('acp') && others.length === 0)
    return agent.acpAdapter ? [{ name: `${agent.name}-acp`, install: agent.acpAdapter }] : [];
  const able = agentsWith('acp').map(({ name }) => name);
  throw new SandyError(
    'invalid_setting',
    `--acp serves one of these agents: ${able.join(', ')}.`,
    'Name it with --agent.',
  );
}

function choosePacks({ config, agents }: PlanInput): SkillPack[] {
  const names = config.SANDY_SKILL_PACKS;
  const unknown = names.find((name) => !SKILL_PACKS.some((pack) => pack.name === name));
  if (unknown)
    throw new SandyError(
      'invalid_setting',
      `There is no skill pack named "${unknown}".`,
      `Choose from ${SKILL_PACKS.map(({ name }) => name).join(', ')}.`,
    );
  if (names.length > 0 && !agents.some(({ features }) => features.includes('skills'))) {
    throw new SandyError(
      'invalid_setting',
      'None of the chosen agents can use a skill pack.',
      `Add ${agentsWith('skills')[0]?.name} to SANDY_AGENT, or unset SANDY_SKILL_PACKS.`,
    );
  }
  return SKILL_PACKS.filter(({ name }) => names.includes(name));
}
