import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { TimeZone } from '../link/protocol.ts';
import { unless } from '../shared/errors.ts';
import { makeFolder, namesIn, replaceFile } from '../shared/files.ts';
import { SCRATCH_DIR } from '../shared/layout.ts';

const SYSTEM_ZONES = '/usr/share/zoneinfo';
const OWN_ZONES = `${SCRATCH_DIR}/zoneinfo`;

/** The variables that select the host's zone. Where the image lacks it, the host's rules join the image's zones. */
export function selectTimeZone(zone: TimeZone | undefined): Record<string, string> {
  if (!zone) return {};
  const { name, rules } = zone;
  if (!rules || existsSync(join(SYSTEM_ZONES, name))) return { TZ: name };
  // A guest that has restarted finds it there, and /tmp may be full by then.
  if (existsSync(join(OWN_ZONES, name))) return { TZ: name, TZDIR: OWN_ZONES };
  replaceFile(join(OWN_ZONES, name), Buffer.from(rules, 'base64'), 0o644);
  const parts = name.split('/');
  for (const folder of parts.map((_, depth) => join('.', ...parts.slice(0, depth)))) {
    makeFolder(join(OWN_ZONES, folder));
    for (const entry of namesIn(join(SYSTEM_ZONES, folder))) {
      unless(['EEXIST'], () => symlinkSync(join(SYSTEM_ZONES, folder, entry), join(OWN_ZONES, folder, entry)));
    }
  }
  return { TZ: name, TZDIR: OWN_ZONES };
}
