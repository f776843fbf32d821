import { randomUUID } from 'node:crypto';
import { PeerError, tooLarge, usageError } from '../../agents/delivery/failure.ts';
import { characters, MAX_BODY_CHARACTERS } from '../../agents/delivery/frame.ts';
import { type Address, isSameRecipient, type Recipient, STALE } from '../../agents/delivery/types.ts';
import { sha256 } from '../../shared/hash.ts';
import type { Intent } from '../ledger/intent.ts';
import type { Machine } from './machine.ts';
import { routeFor } from './machine.ts';
import type { MessageRequest, Operation } from './operation.ts';
import type { IntentReport } from './public-view.ts';
import { report } from './public-view.ts';
import { letterFor, prepareMail } from './sandbox-route.ts';
import { SenderLedger } from './sender-ledger.ts';
import { machineFor } from './ssh.ts';

/** A message and where the operator said to send it. */
export interface Addressed {
  machine: Machine;
  address: Address;
  body: string;
  /** From `--target-generation`. */
  generation?: string;
}

/** Checks the destination, and then reads and checks the body. */
export async function addressMessage(operation: Operation, request: MessageRequest): Promise<Addressed> {
  const machine = machineFor(operation);
  const { to, routeOptions, targetGeneration: generation } = request;
  if (!to) throw usageError('--to is missing.');
  const body = typeof request.body === 'string' ? request.body : await request.body(operation.deadline);
  if (body.trim() === '') throw usageError('The message is empty.');
  if (characters(body) > MAX_BODY_CHARACTERS) throw tooLarge('a million characters');
  return { machine, address: { ...routeOptions, to }, body, generation };
}

/** Reserves an id for this body and this run of the recipient. Sends nothing. */
export async function prepare(operation: Operation, request: MessageRequest): Promise<IntentReport> {
  const ledger = new SenderLedger(operation.context.home);
  const addressed = await addressMessage(operation, request);
  (await routeFor(request.to)).compose({ body: addressed.body, claims: [] });
  const target = await resolveTarget(addressed);
  const { data, phase } = report(bind(ledger, addressed, target), ledger.clock());
  return { data: { ...target.shown, ...data }, phase };
}

export async function resolveTarget({ machine, address, generation }: Addressed): Promise<Recipient> {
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

export function bind(ledger: SenderLedger, { machine: { host }, address, body }: Addressed, target: Recipient): Intent {
  const { route, id, generation, context } = target;
  if (route === 'sandbox' && host === undefined) return prepareMail(ledger, randomUUID(), target, address.to, body);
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
  return ledger.prepare(randomUUID(), { binding });
}

export function requireSameMessage({ binding, mail }: Intent, { machine, body }: Addressed): void {
  const hash = sha256(mail ? letterFor({ id: binding.target }, body) : body);
  if (hash !== binding.bodySha256 || machine.host !== binding.host) throw conflict('body or host');
}

/** The target that was bound. Throws if the address now leads anywhere else. */
export async function boundTarget({ binding }: Intent, addressed: Addressed): Promise<Recipient> {
  const bound = { ...binding, id: binding.target };
  const isSameAddress = addressed.address.to === binding.address;
  const target = await resolveTarget(addressed).catch((error) => {
    throw isSameAddress && error.reason === 'target_not_found' ? staleTarget() : error;
  });
  if (isSameRecipient(target, bound)) return target;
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

function staleTarget(seen?: Recipient): PeerError {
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
