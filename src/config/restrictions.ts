// An empty or missing config must not pass for a wish to drop its restrictions: a crash or a full disk leaves one too.
import { join } from 'node:path';
import * as v from 'valibot';
import type { Context } from '../host/context.ts';
import { updateSynced } from '../shared/durable.ts';
import { readText, removeTree } from '../shared/files.ts';
import { prettyJson } from '../shared/json.ts';
import { readStored } from '../shared/stored-json.ts';
import { shellWord } from '../shared/text.ts';
import type { Problem, Setting } from './file.ts';
import { isKeyName, KEYS, type Key, type KeyName } from './keys.ts';
import { readConfigFiles } from './sources.ts';

/** The values that make a sandbox tighter than the default one. */
const RESTRICTS: Partial<Record<KeyName, (value: unknown) => boolean>> = {
  SANDY_EGRESS_STRICT: (on) => on === true,
  SANDY_EGRESS_PROXY: (mode) => mode === '2',
  SANDY_HIDE: () => true,
  SANDY_SKIP_PERMISSIONS: (on) => on === false,
  SANDY_GITHUB: (scope) => scope === 'off',
};
const RecordSchema = v.object({
  format: v.literal(1),
  settings: v.array(v.object({ name: v.string(), text: v.string() })),
});

/** At each launch. While the config is blank, the record stays as it is. */
export function noteRestrictions({ home, userHome }: Context): void {
  if (isBlank(home)) return;
  const settings = readConfigFiles([join(home, 'config')])
    .settings.filter(
      ({ name, text }) => isKeyName(name) && RESTRICTS[name]?.((KEYS[name] as Key).type.parse(text, userHome)),
    )
    .map(({ name, text }) => ({ name, text }));
  if (settings.length > 0) updateSynced(recordPath(home), prettyJson({ format: 1, settings }));
  else removeTree(recordPath(home));
}

/** What the host's config restricted when it last had any content, if it has none now. */
export function lostRestrictions({ home }: Context): { settings: Setting[]; problems: Problem[] } {
  const origin = recordPath(home);
  const record = isBlank(home)
    ? readStored(origin, RecordSchema, `Restore ${join(home, 'config')}, or delete this file.`)
    : undefined;
  const settings = (record?.settings ?? []).map((setting) => ({ ...setting, origin }));
  const message = `${join(home, 'config')} is empty or gone, so its restrictions still apply: ${settings.map(({ name }) => name).join(', ')}. To drop them: rm ${shellWord(origin)}`;
  return { settings, problems: settings.slice(0, 1).map(({ name }) => ({ key: name, message })) };
}

function isBlank(home: string): boolean {
  return /^\0*$/.test(readText(join(home, 'config')) ?? '');
}

function recordPath(home: string): string {
  return join(home, 'restrictions.json');
}
