import type { PlanInput } from './index.ts';
import type { ImagePlan } from './types.ts';

export function planImage({ config, facts, agents }: PlanInput): ImagePlan {
  const pinned = new Map(config.SANDY_AGENT_VERSIONS.map((entry) => entry.split('@') as [string, string]));
  return {
    base: config.SANDY_BASE_IMAGE,
    agents: agents.map(({ name, install }) => ({ name, ...install, version: pinned.get(name) ?? 'latest' })),
    caCerts: config.SANDY_CA_CERTS,
    network: config.SANDY_BUILD_NETWORK,
    registry: facts.registry,
  };
}
