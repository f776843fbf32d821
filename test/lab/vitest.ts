import { afterAll, onTestFinished } from 'vitest';
import { createWorld, type World, type WorldOptions } from './world.ts';

/** A world for the running test. It is cleaned up when the test ends. */
export function world(options?: WorldOptions): World {
  const created = createWorld(options);
  onTestFinished(created.close);
  return created;
}

/** A world for a whole file or `describe` block. Call it at the top of one, not in a hook. */
export function sharedWorld(options?: WorldOptions): World {
  const created = createWorld(options);
  afterAll(created.close);
  return created;
}
