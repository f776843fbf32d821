import type { BrokeredKey, BrokerRoute } from '../agents/types.ts';
import { PROXY_URL } from '../link/network.ts';

/** What an agent gets in place of a key that stays on the host. */
export function brokeredKey(route: BrokerRoute): BrokeredKey {
  return { baseUrl: `${PROXY_URL}/${route.name}`, key: placeholderFor(route.name) };
}

export function placeholderFor(name: string): string {
  return `sandy-placeholder-for-${name}`;
}
