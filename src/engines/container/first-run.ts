import { within } from '../../shared/waiting.ts';
import { followChild } from '../child-process.ts';
import type { Client } from './client.ts';

const QUIET_MS = 3000;

/**
 * Runs an empty container with no time limit, so that the engine's one-off work on an image is not counted against
 * the sandbox's start. If this fails, so will that start, which then says why.
 */
export async function runOnce(client: Client, image: string, flags: string[], signal?: AbortSignal): Promise<void> {
  const child = client.spawn(
    ['run', '--rm', '--pull', 'never', '--network', 'none', ...flags, '--entrypoint', 'true', image],
    'ignore',
  );
  const ended = followChild(child, { log: client.context.log, signal });
  if (!(await within(QUIET_MS, ended))) {
    client.context.log.info(`${client.program} is copying the image for your user id, once. This can take minutes…`);
  }
  await ended;

  signal?.throwIfAborted();
}
