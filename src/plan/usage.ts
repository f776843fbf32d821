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

/** The agent's own providers that it calls by itself, such as a local model, beside any that pass the broker. */
export function directProviders({ facts }: PlanInput, routes: readonly BrokerRoute[], agent: string): string[] {
  const brokered = routes.filter((route) => route.agent === agent).map(({ upstream }) => new URL(upstream).origin);
  const origins = facts.setup?.[agent]?.directProviders.map((url) => new URL(url).origin) ?? [];
  return [...new Set(origins)].filter((origin) => !brokered.includes(origin));
}

export function planUsage(input: PlanInput, routes: readonly BrokerRoute[]): PlanPart {
  if (input.config.SANDY_TOKEN_BUDGET === undefined) return {};
  const warnings = input.agents.flatMap(({ name }) =>
    isMetered(routes, name)
      ? directProviders(input, routes, name).map(
          (origin) =>
            `${name} is not metered at ${origin}: it needs no key there, so the token budget does not limit it.`,
        )
      : notMeteredWarning(name),
  );
  return { warnings };
}
