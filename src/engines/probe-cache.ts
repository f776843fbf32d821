// What an engine last answered. A launch takes it on trust, and asks again if the sandbox fails to start.

import { release } from 'node:os';
import { join } from 'node:path';
import type { Context } from '../host/context.ts';
import { readText, replaceFile } from '../shared/files.ts';
import { sha256 } from '../shared/hash.ts';
import { parseObject } from '../shared/json.ts';
import { FULL_VERSION } from '../shared/release.ts';
import { cacheDir, IN_CACHE } from '../store/layout.ts';
import type { EngineProbeRecord } from '../store/schemas/unchecked.ts';

/** `key` is whatever would make the answer stale if it changed. */
export function recall<T>({ home }: Context, engine: string, key: unknown): T | undefined {
  const stored = parseObject(readText(join(cacheDir(home), IN_CACHE.engineProbe(engine))));
  return stored?.key === digest(key) ? (stored.answer as T) : undefined;
}

export function remember({ home }: Context, engine: string, key: unknown, answer: unknown): void {
  replaceFile(
    join(cacheDir(home), IN_CACHE.engineProbe(engine)),
    JSON.stringify({ key: digest(key), answer } satisfies EngineProbeRecord),
  );
}

function digest(key: unknown): string {
  return sha256(JSON.stringify([FULL_VERSION, release(), key]));
}
