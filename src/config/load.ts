import { join } from 'node:path';
import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { readText } from '../shared/files.ts';
import { parseConfigFile, type Setting } from './file.ts';
import { type Config, isKeyName, KEY_NAMES, KEYS, type Key } from './keys.ts';

const FILE_NAMES = ['config', '.secrets'];

/** Later sources win: the host's files, the workspace's files, the environment, flags. */
export function loadConfig(context: Context, workspace: string | undefined, flags: Setting[] = []): Config {
  const fromEnv = KEY_NAMES.map((name) => ({ name, text: context.env[name] ?? '', origin: 'the environment' }));
  const settings = [...hostSettings(context), ...(workspace ? workspaceSettings(context, workspace) : []), ...fromEnv];
  return resolveConfig([...settings, ...flags], context.userHome);
}

export function resolveConfig(settings: Setting[], userHome: string): Config {
  const winners = new Map(settings.filter(({ text }) => text !== '').map((setting) => [setting.name, setting]));
  const entries = KEY_NAMES.map((name) => {
    const key: Key = KEYS[name];
    const setting = winners.get(name);
    if (!setting) return [name, key.default === undefined ? undefined : key.type.parse(key.default, userHome)];
    const value = key.type.parse(setting.text, userHome);
    if (value !== undefined) return [name, value];
    const shown = key.type.name === 'secret' ? '' : `: "${setting.text}"`;
    throw new SandyError(`${name} in ${setting.origin} is not valid${shown}.`, `Expected ${key.type.expects}.`);
  });
  return Object.fromEntries(entries) as Config;
}

function hostSettings({ home }: Context): Setting[] {
  return FILE_NAMES.map((name) => join(home, name))
    .flatMap((path) => parseConfigFile(path, readText(path) ?? ''))
    .filter(({ name }) => isKeyName(name) && KEYS[name].tier !== 'env-only');
}

function workspaceSettings({ log, home }: Context, workspace: string): Setting[] {
  if (join(workspace, '.sandy') === home) return [];
  return FILE_NAMES.flatMap((name) => {
    const path = join(workspace, '.sandy', name);
    return parseConfigFile(path, readText(path) ?? '');
  }).filter(({ name, origin }) => {
    if (!isKeyName(name)) return false;
    if (KEYS[name].tier === 'passive') return true;
    log.warn(`${origin}: ${name} is ignored, since a workspace may not set it. Set it in ${join(home, 'config')}.`);
    return false;
  });
}
