import type { BrokeredKey, BrokerRoute } from '../agents/types.ts';

/** What an agent gets in place of a key that stays on the host. */
export function brokeredKey(route: BrokerRoute): BrokeredKey {
  return { baseUrl: `http://127.0.0.1:3128/${route.name}`, key: `sandy-placeholder-for-${route.name}` };
}
