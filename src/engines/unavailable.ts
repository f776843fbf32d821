import { SandyError } from '../shared/errors.ts';

/** The error for a launch whose engine is down. sandy never falls back to another unasked. */
export function unavailable(engine: string, { message, fix }: SandyError): SandyError {
  const other = engine === 'native' ? 'docker' : 'native';
  return new SandyError(
    'engine_unavailable',
    message,
    `${fix}\nOr move this sandbox to another engine, for instance with SANDY_ENGINE=${other}.`,
  );
}
