import type { Deadline } from '../../agents/delivery/deadline.ts';
import type {
  Address,
  Delivery,
  DeliveryRoute,
  ListOptions,
  OutgoingMessage,
  Recipient,
} from '../../agents/delivery/types.ts';
import { AGENTS } from '../../agents/index.ts';
import type { Context } from '../../host/context.ts';
import { errorMessage } from '../../shared/errors.ts';
import type { JsonObject } from '../../shared/json.ts';
import { sandboxRoute } from './sandbox-route.ts';
import { unreachableSandboxes } from './unreachable.ts';

/** The agents that can be reached outside a sandbox. */
export const HOST_AGENTS = AGENTS.filter(({ route }) => route).map(({ name }) => name);

/** The agents of one machine: this one, or one that SSH reaches. */
export interface Machine {
  /** The SSH destination. */
  host?: string;
  list(
    options: ListOptions,
  ): Promise<{ sessions: JsonObject[]; errors: string[]; unreachable?: JsonObject[]; shown?: JsonObject }>;
  resolve(address: Address): Promise<Recipient>;
  deliver(address: Address, target: Recipient, message: OutgoingMessage): Promise<Delivery>;
}

export function thisMachine(context: Context, deadline: Deadline): Machine {
  return {
    async list(options) {
      const results = await Promise.allSettled((await allRoutes()).map((route) => route.list(context, options)));
      return {
        sessions: results.flatMap((result) => (result.status === 'fulfilled' ? result.value : [])),
        unreachable: unreachableSandboxes(context.home).map((row) => ({ ...row })),
        errors: results.flatMap((result) => (result.status === 'rejected' ? errorMessage(result.reason) : [])),
      };
    },
    resolve: async (address) => (await routeFor(address.to)).resolve(context, address, deadline),
    deliver: async (address, target, message) =>
      (await routeFor(address.to)).deliver(context, address, target, message, deadline),
  };
}

export async function routeFor(to: string): Promise<DeliveryRoute> {
  return (await allRoutes()).find(({ prefix }) => to.startsWith(prefix)) as DeliveryRoute;
}

/** The one with no prefix comes last. */
async function allRoutes(): Promise<DeliveryRoute[]> {
  const routes = await Promise.all(AGENTS.flatMap((agent) => agent.route?.load() ?? []));
  return [sandboxRoute, ...routes.sort((one, other) => other.prefix.length - one.prefix.length)];
}
