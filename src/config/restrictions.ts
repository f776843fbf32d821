// Remembers which restrictions the host's config set. A crash or a full disk can empty that file, and this must not
// loosen the sandbox.

import { join } from 'node:path';
import type { Context } from '../host/context.ts';
import { readText, removeTree } from '../shared/files.ts';
import { prettyJson } from '../shared/json.ts';
import { shellWord } from '../shared/text.ts';
import { updateSynced } from '../store/durable.ts';
import { IN_HOME } from '../store/layout.ts';
import { RestrictionsSchema } from '../store/schemas/restrictions.ts';
import { hasEntry, readStored } from '../store/stored-json.ts';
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
  SANDY_NPM_TOKENS: (access) => access === 'off',
  SANDY_TOKEN_BUDGET: () => true,
  SANDY_RUNTIME: () => true,
};

/** Records the restrictions that are in force. Called at each launch. */
export function noteRestrictions(context: Context): void {
  const { home, userHome } = context;
  const own = readConfigFiles([configPath(home)]).settings.filter(
    ({ name, text }) => isKeyName(name) && RESTRICTS[name]?.((KEYS[name] as Key).type.parse(text, userHome)),
  );
  const settings = [...lostRestrictions(context).settings, ...own].map(({ name, text }) => ({ name, text }));
  if (settings.length > 0) updateSynced(recordPath(home), prettyJson({ format: 1, settings }));
  else removeTree(recordPath(home));
}

/**
 * The recorded restrictions that the host's config has lost, if it is missing, empty, or has a line that cannot be
 * read.
 */
export function lostRestrictions({ home }: Context): { settings: Setting[]; problems: Problem[] } {
  const [origin, path] = [recordPath(home), configPath(home)];
  const file = hasEntry(origin) ? readConfigFiles([path]) : undefined;
  const isDamaged = file && (file.problems.length > 0 || /^\0*$/.test(readText(path) ?? ''));
  const record = isDamaged
    ? readStored(origin, RestrictionsSchema, `Restore ${path}, or delete this file.`)
    : undefined;
  const settings = (record?.settings ?? [])
    .filter(({ name }) => !file?.settings.some((it) => it.name === name))
    .map((setting) => ({ ...setting, origin }));
  const names = settings.map(({ name }) => name).join(', ');
  const message = `${path} is empty, damaged or gone, so its restrictions still apply: ${names}. To drop them: rm ${shellWord(origin)}`;
  return { settings, problems: settings.slice(0, 1).map(({ name }) => ({ key: name, message })) };
}

function configPath(home: string): string {
  return join(home, IN_HOME.config);
}

function recordPath(home: string): string {
  return join(home, IN_HOME.restrictions);
}
