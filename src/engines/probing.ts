// Probing an engine is slow, so the result is cached. A launch trusts the cache, and probes again if the sandbox fails
// to start.

import { release } from 'node:os';
import { join } from 'node:path';
import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { readText, replaceFile } from '../shared/files.ts';
import { sha256 } from '../shared/hash.ts';
import { parseObject } from '../shared/json.ts';
import { FULL_VERSION } from '../shared/release.ts';
import { cacheDir, IN_CACHE } from '../store/layout.ts';
import type { EngineProbeRecord } from '../store/schemas/unchecked.ts';
import type { Engine } from './types.ts';

/** `key` is whatever would make the answer stale if it changed. */
export function cachedProbe<T>({ home }: Context, engine: string, key: unknown): T | undefined {
  const stored = parseObject(readText(join(cacheDir(home), IN_CACHE.engineProbe(engine))));
  return stored?.key === digest(key) ? (stored.answer as T) : undefined;
}

export function cacheProbe({ home }: Context, engine: string, key: unknown, answer: unknown): void {
  replaceFile(
    join(cacheDir(home), IN_CACHE.engineProbe(engine)),
    JSON.stringify({ key: digest(key), answer } satisfies EngineProbeRecord),
  );
}

function digest(key: unknown): string {
  return sha256(JSON.stringify([FULL_VERSION, release(), key]));
}

/** The error for a launch whose engine is down. sandy never falls back to another unasked. */
export function unavailable({ capabilities }: Engine, { message, fix }: SandyError): SandyError {
  const other = capabilities.images ? 'native' : 'docker';
  return new SandyError(
    'engine_unavailable',
    message,
    `${fix}\nOr move this sandbox to another engine, for instance with SANDY_ENGINE=${other}.`,
  );
}
