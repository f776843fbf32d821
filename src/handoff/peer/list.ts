import { usageError } from '../../agents/delivery/failure.ts';
import type { JsonObject } from '../../shared/json.ts';
import { HOST_AGENTS } from './machine.ts';
import type { Operation, OperationResult } from './operation.ts';
import { machineFor } from './ssh.ts';

export interface ListRequest {
  /** An agent's name, `sandy` for sandboxes, or `all`. */
  agent?: string;
  /** Also those that cannot be reached. */
  all?: boolean;
  routeOptions?: JsonObject;
}

export type Listing = OperationResult<{ sessions: JsonObject[]; unreachable: JsonObject[]; error?: string }> & {
  errors: string[];
};

/** A route that fails makes the outcome `failed`, and the agents of the other routes are still listed. */
export async function listRecipients(operation: Operation, request: ListRequest): Promise<Listing> {
  const { agent = 'all', all, routeOptions } = request;
  if (!['all', ...HOST_AGENTS, 'sandy'].includes(agent))
    throw usageError(`--agent takes ${HOST_AGENTS.join(', ')}, sandy or all.`);
  const { sessions, errors, unreachable = [], shown } = await machineFor(operation).list({ ...routeOptions, all });
  const isWanted = (row: JsonObject): boolean => agent === 'all' || row.agent === agent;
  return {
    outcome: errors.length > 0 ? 'failed' : 'done',
    data: {
      ...shown,
      sessions: sessions.filter(isWanted),
      unreachable: unreachable.filter(isWanted),
      error: errors.join('; ') || undefined,
    },
    errors,
  };
}

/** What to give as `to` for a listed agent. */
export function addressOf({ pid, name, agent, id }: JsonObject): string {
  return String(pid ?? name ?? `${agent}:${id}`);
}
