import type { Budget } from '../../agents/delivery/budget.ts';
import type { Address, Delivery, ListOptions, Parcel, Route, Target } from '../../agents/delivery/types.ts';
import { AGENTS } from '../../agents/index.ts';
import type { Context } from '../../host/context.ts';
import { errorMessage } from '../../shared/errors.ts';
import type { JsonObject } from '../../shared/json.ts';
import { sandboxRoute } from './sandbox-route.ts';

/** The agents that can be reached outside a sandbox. */
export const HOST_AGENTS = AGENTS.filter(({ route }) => route).map(({ name }) => name);

/** The agents of one machine: this one, or one that SSH reaches. */
export interface Machine {
  /** The SSH destination. */
  host?: string;
  list(options: ListOptions): Promise<{ sessions: JsonObject[]; errors: string[]; shown?: JsonObject }>;
  resolve(address: Address): Promise<Target>;
  deliver(address: Address, target: Target, parcel: Parcel): Promise<Delivery>;
}

export function thisMachine(context: Context, budget: Budget): Machine {
  return {
    async list(options) {
      const results = await Promise.allSettled((await allRoutes()).map((route) => route.list(context, options)));
      return {
        sessions: results.flatMap((result) => (result.status === 'fulfilled' ? result.value : [])),
        errors: results.flatMap((result) => (result.status === 'rejected' ? errorMessage(result.reason) : [])),
      };
    },
    resolve: async (address) => (await routeFor(address.to)).resolve(context, address, budget),
    deliver: async (address, target, parcel) =>
      (await routeFor(address.to)).deliver(context, address, target, parcel, budget),
  };
}

export async function routeFor(to: string): Promise<Route> {
  return (await allRoutes()).find(({ prefix }) => to.startsWith(prefix)) as Route;
}

/** The one with no prefix comes last. */
async function allRoutes(): Promise<Route[]> {
  const routes = await Promise.all(AGENTS.flatMap((agent) => agent.route?.load() ?? []));
  return [sandboxRoute, ...routes.sort((one, other) => other.prefix.length - one.prefix.length)];
}
