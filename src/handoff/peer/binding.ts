import { randomUUID } from 'node:crypto';
import type { Budget } from '../../agents/delivery/budget.ts';
import { PeerError } from '../../agents/delivery/failure.ts';
import { type Address, isSameTarget, STALE, type Target } from '../../agents/delivery/types.ts';
import { sha256 } from '../../shared/hash.ts';
import type { Intent } from '../ledger/intent.ts';
import type { Call } from './call.ts';
import type { Journal } from './journal.ts';
import type { Machine } from './machine.ts';
import { required, routeOptions } from './options.ts';
import { letterFor, prepareMail } from './sandbox-route.ts';
import { machineFor } from './ssh.ts';

/** A message and where the operator said to send it. */
export interface Order {
  machine: Machine;
  address: Address;
  body: string;
  /** From `--target-generation`. */
  generation?: string;
}

/** All of an order but its body, which is read once the options are known to be sound. */
export function destinationOf({ context, options }: Call, budget: Budget): Omit<Order, 'body'> {
  return {
    machine: machineFor(context, options, budget),
    address: { to: required(options, 'to'), ...routeOptions(options) },
    generation: options['target-generation'],
  };
}

export async function resolveTarget({ machine, address, generation }: Order): Promise<Target> {
  if (generation !== undefined && !/^[a-z]g1:[0-9a-f]{64}$/.test(generation)) {
    throw new PeerError(
      'invalid_target_generation',
      'That is not a generation.',
      'Take one from sandy-peer list --with-target-generation.',
      { exitCode: 2 },
    );
  }
  const target = await machine.resolve(address);
  if (generation === undefined || generation === target.generation) return target;
  if (target.context === undefined) throw staleTarget(target);
  throw new PeerError(
    'unsupported_target_generation',
    'This kind of target has no generation.',
    'Leave out --target-generation.',
  );
}

/** Reserves an id for this body and this run of the target. Sends nothing. */
export function bind(journal: Journal, { machine: { host }, address, body }: Order, target: Target): Intent {
  const { route, id, generation, context } = target;
  if (route === 'sandbox' && host === undefined) return prepareMail(journal, randomUUID(), target, address.to, body);
  const binding = {
    route,
    target: id,
    generation,
    context,
    bodySha256: sha256(body),
    address: address.to,
    host,
    shown: target.shown.target,
  };
  return journal.prepare(randomUUID(), { binding });
}

export function requireSameMessage({ binding, mail }: Intent, { machine, body }: Order): void {
  const hash = sha256(mail ? letterFor({ id: binding.target }, body) : body);
  if (hash !== binding.bodySha256 || machine.host !== binding.host) throw conflict('body or host');
}

/** The target that was bound. Throws if the address now leads anywhere else. */
export async function boundTarget({ binding }: Intent, order: Order): Promise<Target> {
  const bound = { ...binding, id: binding.target };
  const isSameAddress = order.address.to === binding.address;
  const target = await resolveTarget(order).catch((error) => {
    throw isSameAddress && error.reason === 'target_not_found' ? staleTarget() : error;
  });
  if (isSameTarget(target, bound)) return target;
  throw (isSameAddress || target.id === bound.id) && target.generation !== bound.generation
    ? staleTarget(target)
    : conflict('target');
}

function conflict(what: string): PeerError {
  return new PeerError(
    'handoff_binding_conflict',
    `This id was prepared for another ${what}.`,
    'Prepare a new one. Nothing was sent or changed.',
  );
}

function staleTarget(seen?: Target): PeerError {
  const details = seen
    ? { lastSeenTarget: { ...(seen.shown.target as object), targetGeneration: seen.generation } }
    : {};
  return new PeerError(
    'stale_target',
    STALE.error ?? '',
    'Nothing was sent. Look at sandy-peer list, and prepare a new id.',
    { details },
  );
}
