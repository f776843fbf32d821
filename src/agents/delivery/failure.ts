import { SandyError } from '../../shared/errors.ts';
import type { JsonObject } from '../../shared/json.ts';

/** A refusal with a `reason` that programs can rely on. */
export class PeerError extends SandyError {
  readonly reason: string;
  /** More fields for the JSON. */
  readonly details: JsonObject;

  constructor(
    reason: string,
    cause: string,
    fix: string,
    { exitCode = 1, details = {} }: { exitCode?: number; details?: JsonObject } = {},
  ) {
    super('peer_refused', cause, fix, exitCode);
    this.reason = reason;
    this.details = details;
  }
}

export function usageError(cause: string, reason = 'usage_error'): PeerError {
  return new PeerError(reason, cause, 'See sandy-peer --help.', { exitCode: 2 });
}

export function noSuchTarget(cause: string, fix = 'See sandy-peer list.'): PeerError {
  return new PeerError('target_not_found', cause, fix, { exitCode: 2 });
}

export function tooLarge(limit: string): PeerError {
  return new PeerError('message_too_large', `The message is over ${limit}.`, 'Put it in a file, and send its path.');
}
