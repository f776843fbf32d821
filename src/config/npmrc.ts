// npm's configuration, layered as npm layers it. Asking npm itself would add half a second to every launch.
import { realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { parse } from 'ini';
import type { Context } from '../host/context.ts';
import { unless } from '../shared/errors.ts';
import { readText } from '../shared/files.ts';
import { expandTilde } from '../shared/paths.ts';
import { findProgram } from '../shared/run.ts';

/** By npm's own key. A list, as `ca[]` makes, is joined by blank lines, which is how npm spells one in a variable. */
export type NpmValues = Record<string, string | undefined>;

export interface Npmrc {
  /** It may hold tokens. */
  values: NpmValues;
  userFile: string;
  globalFile: string;
}

/** The environment wins over the user's file, then the global one, then npm's built-in one. No project's is read. */
export function readNpmrc(context: Context): Npmrc {
  const { env } = context;
  const fromEnv = environmentLayer(env);
  const builtIn = readNpmFile(context, join(npmFolder(env), 'npmrc'));
  const userFile = npmPath(context, fromEnv.userconfig ?? builtIn.userconfig ?? '~/.npmrc');
  const user = readNpmFile(context, userFile);
  const { prefix = defaultPrefix(env), globalconfig = `${prefix}/etc/npmrc` } = { ...builtIn, ...user, ...fromEnv };
  const globalFile = npmPath(context, globalconfig);
  return { values: { ...builtIn, ...readNpmFile(context, globalFile), ...user, ...fromEnv }, userFile, globalFile };
}

/** Empty if the file is missing or unreadable, as it is for npm. */
export function readNpmFile({ env }: Context, path: string): NpmValues {
  const entries = Object.entries(parse(unless(['EACCES'], () => readText(path)) ?? ''));
  return Object.fromEntries(
    entries
      .filter(([, value]) => value === null || Array.isArray(value) || typeof value !== 'object')
      .map(([key, value]) => [expand(key, env), expand([value].flat().map(String).join('\n\n').trim(), env)]),
  );
}

/** A relative path starts at the home, never at the current folder, which may be a workspace. */
export function npmPath({ userHome }: Context, path: string): string {
  return resolve(userHome, expandTilde(path, userHome));
}

function environmentLayer(env: NodeJS.ProcessEnv): NpmValues {
  const entries = Object.entries(env).flatMap(([name, value]) => {
    const key = /^npm_config_(.+)/i.exec(name)?.[1];
    if (!key || !value) return [];
    return [[key.startsWith('//') ? key : key.replace(/(?!^)_/g, '-').toLowerCase(), expand(value.trim(), env)]];
  });
  return Object.fromEntries(entries);
}

/** An unset `${NAME}` stays as it is, and an unset `${NAME?}` is empty. A backslash before it escapes it. */
function expand(text: string, env: NodeJS.ProcessEnv): string {
  // Without the lookbehind, a long run of backslashes would be scanned again from each of them.
  const variables = /(?<!\\)(\\*)(\$\{([^${}?]+)(\?)?\})/g;
  return text.replace(variables, (_, slashes: string, whole: string, name: string, optional) => {
    const value = slashes.length % 2 === 1 ? whole : (env[name] ?? (optional ? '' : whole));
    return slashes.slice(0, slashes.length >> 1) + value;
  });
}

function defaultPrefix(env: NodeJS.ProcessEnv): string {
  return env.PREFIX || join(env.DESTDIR ?? '', dirname(dirname(process.execPath)));
}

/** A version manager's shim does not lead to npm's files. Those then lie beside Node. */
function npmFolder(env: NodeJS.ProcessEnv): string {
  const program = findProgram('npm', env.PATH);
  const script = program && realpathSync.native(program);
  return script && basename(script) === 'npm-cli.js'
    ? dirname(dirname(script))
    : join(process.execPath, '../../lib/node_modules/npm');
}
