// V8's code cache works only with the Node that made it, so the one from sandy's build does not serve an image's Node.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { namesIn, replaceFile } from '../../shared/files.ts';
import { sha256 } from '../../shared/hash.ts';
import { distPath, GUEST_HASH } from '../../shared/release.ts';
import { run } from '../../shared/run.ts';
import { guestDir } from '../../store/layout.ts';
import { copyGuest } from '../mount-sources.ts';
import type { Client } from './client.ts';

/** A cache is code, and an image may be a project's own. So each has a cache that only its own sandboxes load. */
export function cacheKeyOf(tag: string): string {
  return sha256(tag).slice(0, 16);
}

export function hasGuestCache(home: string, tag: string): boolean {
  return namesIn(guestDir(home, GUEST_HASH)).some((name) => name.endsWith(`.${cacheKeyOf(tag)}.cache`));
}

/** Has the image's Node compile the guest, in a container with no mount and no network. A failure costs only speed. */
export async function makeGuestCache(client: Client, tag: string, signal?: AbortSignal): Promise<void> {
  const { home, env, log } = client.context;
  const argv = [
    ...[client.program, 'run', '--rm', '--interactive', '--pull', 'never', '--log-driver', 'none'],
    ...['--network', 'none', '--read-only', '--cap-drop', 'ALL', '--security-opt', 'no-new-privileges'],
    ...['--entrypoint', 'node', tag, '--eval', readFileSync(distPath('recipes', 'code-cache.cjs'), 'utf8')],
  ] as const;
  const input = readFileSync(distPath('guest', 'guest.bundle.js'), 'latin1');
  const { status, stdout, stderr } = await run(argv, { env, cwd: '/', input, signal });
  signal?.throwIfAborted();
  const [, name, base64] = /^([0-9a-f]{16}\.v[\w.-]{1,60}) ([\w+/=]+)$/.exec(stdout) ?? [];
  if (status !== 0 || !name || !base64)
    return log.detail(2, `The guest has no code cache for ${tag}: ${stderr.trim()}`);
  const folder = guestDir(home, GUEST_HASH);
  if (!existsSync(folder)) copyGuest(folder);
  replaceFile(join(folder, `guest-${name}.${cacheKeyOf(tag)}.cache`), Buffer.from(base64, 'base64'), 0o644);
}
