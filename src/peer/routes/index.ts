import type { Context } from '../../host/context.ts';
import { errorMessage } from '../../shared/errors.ts';
import type { JsonObject } from '../../shared/json.ts';
import type { Budget } from '../budget.ts';
import { claude } from './claude.ts';
import { codex } from './codex.ts';
import { sandbox } from './sandbox.ts';
import type { Address, Delivery, Parcel, Route, Target } from './types.ts';

/** The last takes every address that the others leave. */
const ROUTES: Route[] = [sandbox, codex, claude];

export function routeFor(to: string): Route {
  return ROUTES.find((route) => route.claims(to)) as Route;
}

export type ListOptions = Parameters<Route['list']>[1];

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
      const results = await Promise.allSettled(ROUTES.map((route) => route.list(context, options)));
      return {
        sessions: results.flatMap((result) => (result.status === 'fulfilled' ? result.value : [])),
        errors: results.flatMap((result) => (result.status === 'rejected' ? errorMessage(result.reason) : [])),
      };
    },
    resolve: (address) => routeFor(address.to).resolve(context, address, budget),
    deliver: (address, target, parcel) => routeFor(address.to).deliver(context, address, target, parcel, budget),
  };
}
