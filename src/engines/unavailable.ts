import { SandyError } from '../shared/errors.ts';
import type { Engine } from './types.ts';

/** The error for a launch whose engine is down. sandy never falls back to another unasked. */
export function unavailable({ capabilities }: Engine, { message, fix }: SandyError): SandyError {
  const other = capabilities.images ? 'native' : 'docker';
  return new SandyError(
    'engine_unavailable',
    message,
    `${fix}\nOr move this sandbox to another engine, for instance with SANDY_ENGINE=${other}.`,
  );
}
