import { readFileSync, readlinkSync, statSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import type { TimeZone } from '../link/protocol.ts';
import { unless } from '../shared/errors.ts';
import { readText } from '../shared/files.ts';

const ZONE_NAME = /^[\w+-]+(\/[\w+-]+)*$/;
const MAX_ZONE_BYTES = 64 << 10;
const ABSENT = ['ENOENT', 'ENOTDIR', 'EINVAL', 'EACCES', 'ELOOP', 'ENAMETOOLONG'];

/** `TZ`, else the system's zone. `undefined` when the host has neither, and so runs on UTC. */
export function timeZone(env: NodeJS.ProcessEnv, etc = '/etc'): TimeZone | undefined {
  if (env.TZ === '') return { name: 'UTC' };
  const setting = env.TZ?.replace(/^:/, '') || join(etc, 'localtime');
  if (!isAbsolute(setting)) {
    const file = ZONE_NAME.test(setting) ? join(env.TZDIR || '/usr/share/zoneinfo', setting) : undefined;
    return { name: setting, rules: file && readRules(file) };
  }
  const rules = readRules(setting);
  if (!rules) return undefined;
  const path = unless(ABSENT, () => readlinkSync(setting)) ?? setting;
  // Where the file is a copy and not a symlink, Debian records its name beside it.
  const name =
    /zoneinfo[^/]*\/(?:posix\/)?(.+)$/.exec(path)?.[1] ?? readText(join(etc, 'timezone'))?.trim() ?? 'localtime';
  const isThatZone = ZONE_NAME.test(name) && (path !== setting || readRules(`/usr/share/zoneinfo/${name}`) === rules);
  return { name: isThatZone ? name : 'Host/Local', rules };
}

/**
 * The zone file's bytes, in base64. Any other kind of file is refused, so that `TZ` cannot copy one into the sandbox.
 */
function readRules(path: string): string | undefined {
  const found = unless(ABSENT, () => statSync(path));
  const bytes = found?.isFile() && found.size <= MAX_ZONE_BYTES ? unless(ABSENT, () => readFileSync(path)) : undefined;
  return bytes?.toString('latin1', 0, 4) === 'TZif' ? bytes.toString('base64') : undefined;
}
