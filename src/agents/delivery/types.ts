import type { Context } from '../../host/context.ts';
import type { JsonObject } from '../../shared/json.ts';
import type { Deadline } from './deadline.ts';
import type { Message } from './frame.ts';

/** Names a recipient. Beside `to` it carries each route's own options, all of which go over SSH unchanged. */
export interface Address {
  to: string;
}

export interface ListOptions {
  /** Also those that cannot be reached. */
  all?: boolean;
}

/** One run of one agent. Two are the same recipient only if every field but `shown` is equal. */
export interface Recipient {
  route: string;
  id: string;
  generation: string | null;
  context?: string;
  /** For the JSON. */
  shown: JsonObject;
}

export interface OutgoingMessage extends Message {
  /** The id of its intent in the ledger, if it has one. */
  id?: string;
  /** Text that follows the quoted message, and says how to give a receipt. */
  postscript?: string;
}

export interface Delivery {
  outcome: 'submitted' | 'refused' | 'unknown';
  reason?: string;
  error?: string;
  shown?: JsonObject;
}

/** One way to reach agents on this machine. None ever starts one. `Own` is the options that only it reads. */
export interface DeliveryRoute<Own = unknown> {
  name: string;
  /** How its addresses begin. The one route with an empty prefix takes every address that the others leave. */
  prefix: string;
  list(context: Context, options: ListOptions & Own): Promise<JsonObject[]>;
  /** Finds the recipient, and sends nothing. */
  resolve(context: Context, address: Address & Own, deadline: Deadline): Promise<Recipient>;
  /** The text as the target would get it. Throws if it is too large. */
  compose(message: OutgoingMessage): string;
  /** The one attempt, after a last check that `target` is still what the address leads to. */
  deliver(
    context: Context,
    address: Address & Own,
    target: Recipient,
    message: OutgoingMessage,
    deadline: Deadline,
  ): Promise<Delivery>;
}

/** What `sandy-peer` must know of a route to read its command line. */
export interface DeliveryRouteInfo {
  /** How to write an address, for the help. */
  usage: string;
  /** By the name of the flag. `key` is its name in an `Address`, and `lists` gives it to `list` too. */
  options?: Record<string, { type: 'string' | 'boolean'; key: string; lists?: boolean }>;
  load(): Promise<DeliveryRoute>;
}

export function isSameRecipient(one: Omit<Recipient, 'shown'>, other: Omit<Recipient, 'shown'>): boolean {
  return (
    one.route === other.route &&
    one.id === other.id &&
    one.generation === other.generation &&
    one.context === other.context
  );
}

export const STALE: Delivery = {
  outcome: 'refused',
  reason: 'stale_target',
  error: 'The target is no longer the same run of the agent.',
};
