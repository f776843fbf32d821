import type { BrokerRoute } from '../agents/types.ts';
import type { PlanInput } from './index.ts';
import type { PlanPart } from './types.ts';

/** Whether the agent's model requests pass the broker. A route of an earlier release names no agent, and may be any's. */
export function isMetered(routes: readonly BrokerRoute[], agent: string): boolean {
  return routes.some((route) => !route.serves && (route.agent ?? agent) === agent);
}

export function notMeteredWarning(agent: string): string {
  return `${agent} is not metered: its model requests do not pass the broker, so the token budget does not limit it.`;
}

export function planUsage({ config, agents }: PlanInput, routes: readonly BrokerRoute[]): PlanPart {
  if (config.SANDY_TOKEN_BUDGET === undefined) return {};
  return { warnings: agents.filter(({ name }) => !isMetered(routes, name)).map(({ name }) => notMeteredWarning(name)) };
}
