import type { BrokerRoute, SignIn } from '../agents/types.ts';
import type { PlanInput } from './index.ts';
import type { PlanPart } from './types.ts';

/** Whether the agent's model requests pass the broker. A route of an earlier release names no agent, and may be any's. */
export function isMetered(routes: readonly BrokerRoute[], agent: string): boolean {
  return routes.some((route) => !route.serves && (route.agent ?? agent) === agent);
}

export function notMeteredWarning(agent: string): string {
  return `${agent} is not metered: its model requests do not pass the broker, so the token budget does not limit it.`;
}

/** Where the agent calls a model by itself, beside any provider that passes the broker: "at URL", or "with its login". */
export function unmeteredWays(
  { facts }: PlanInput,
  routes: readonly BrokerRoute[],
  agent: string,
  signIn?: SignIn,
): string[] {
  const brokered = routes.filter((route) => route.agent === agent).map(({ upstream }) => new URL(upstream).origin);
  const origins = facts.setup?.[agent]?.directProviders.map((url) => new URL(url).origin) ?? [];
  const direct = [...new Set(origins)].filter((origin) => !brokered.includes(origin)).map((origin) => `at ${origin}`);
  return signIn?.mode && signIn.mode !== 'broker' ? [...direct, 'with its login'] : direct;
}

export function planUsage(input: PlanInput, routes: readonly BrokerRoute[], signIns: Record<string, SignIn>): PlanPart {
  if (input.config.SANDY_TOKEN_BUDGET === undefined) return {};
  const warnings = input.agents.flatMap(({ name }) =>
    isMetered(routes, name)
      ? unmeteredWays(input, routes, name, signIns[name]).map(
          (way) =>
            `${name} is not metered ${way}: those requests do not pass the broker, so the token budget does not limit them.`,
        )
      : notMeteredWarning(name),
  );
  return { warnings };
}
