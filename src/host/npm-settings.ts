import { join } from 'node:path';
import { readText } from '../shared/files.ts';
import type { Context } from './context.ts';

/**
 * The registry that the user chose for npm, less any password in it. `undefined` means npm's own default.
 * A workspace's `.npmrc` is never read.
 */
export function npmRegistry({ env, userHome }: Context): string | undefined {
  const file = readText(env.npm_config_userconfig || env.NPM_CONFIG_USERCONFIG || join(userHome, '.npmrc')) ?? '';
  const inFile = [...file.matchAll(/^\s*registry\s*=\s*["']?([^\s"']+)/gm)].at(-1)?.[1];
  const expanded = inFile?.replace(/\$\{(\w+)\}/g, (_, name: string) => env[name] ?? '');
  const setting = env.npm_config_registry || env.NPM_CONFIG_REGISTRY || expanded;
  if (!setting || !URL.canParse(setting)) return undefined;
  const { origin, pathname } = new URL(setting);
  return origin + pathname;
}
