// A web tool may look a site up only to refuse private addresses, and then fetch it through the proxy. Every name in a
// sandbox resolves to a loopback address, so that one lookup gets a public one. The gateway checks the real address.
import { readlinkSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { unless } from '../../shared/errors.ts';
import { namesIn, readText } from '../../shared/files.ts';
import { AGENTS_DIR } from '../../shared/layout.ts';
import { isWithin } from '../../shared/paths.ts';
import { ANNOUNCED_FETCHES } from '../../shared/web-fetch.ts';

/** The public address given for that lookup. It is never dialled: the sandbox has no route to it. */
export const PUBLIC_STAND_IN = '128.64.0.0';

/** Long enough for the user to answer a permission prompt. */
const ANNOUNCED_FOR_MS = 10 * 60_000;
const MAX_FILES = 200;

/** Whether this process is an agent itself, and has announced a fetch from this host. */
export function isAnnouncedFetch(name: string, pid: number | undefined): boolean {
  const files = namesIn(ANNOUNCED_FETCHES).slice(0, MAX_FILES);
  if (files.length === 0 || !pid) return false;
  const program = unless(['ENOENT', 'EACCES', 'ESRCH'], () => readlinkSync(`/proc/${pid}/exe`));
  if (!program || !isWithin(AGENTS_DIR, program)) return false;
  return files.flatMap((file) => hostsIn(join(ANNOUNCED_FETCHES, file))).includes(name);
}

function hostsIn(file: string): string[] {
  if (Date.now() - (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0) > ANNOUNCED_FOR_MS) {
    rmSync(file, { force: true });
  }
  const urls = readText(file)?.match(/https?:\/\/[^\s"]+/gi) ?? [];
  return urls.filter((url) => URL.canParse(url)).map((url) => new URL(url).hostname.replace(/\.$/, ''));
}
