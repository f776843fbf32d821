import { setTimeout as sleep } from 'node:timers/promises';

export interface UntilOptions {
  timeoutMs?: number;
  /** What is awaited, for the failure message. */
  describe?: () => string;
}

/** Polls until `condition` gives something truthy, and returns that. A throw counts as "not yet". */
export async function until<T>(condition: () => T | Promise<T>, options: UntilOptions = {}): Promise<NonNullable<T>> {
  const { timeoutMs = 30_000, describe = () => condition.toString() } = options;
  const deadline = performance.now() + timeoutMs;
  let cause: unknown;
  do {
    try {
      const value = await condition();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    await sleep(40);
  } while (performance.now() < deadline);
  throw new Error(`Waited ${timeoutMs} ms for ${describe()}`, { cause });
}
