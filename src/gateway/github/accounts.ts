import { join } from 'node:path';
import { readText } from '../../shared/files.ts';
import { asObject } from '../../shared/json.ts';
import { run } from '../../shared/run.ts';

export interface Account {
  /** Empty for a token from the environment. */
  login: string;
  token: string;
}

/** Whether there is likely a token to lend. Cheap enough for every launch. */
export function isSignedIn(env: NodeJS.ProcessEnv): boolean {
  return Boolean(envToken(env)) || /^["']?github\.com["']?:/m.test(hostsFile(env));
}

/** All of gh's accounts, with the active one first. Uses no network. */
export async function loadAccounts(env: NodeJS.ProcessEnv): Promise<Account[]> {
  // Silent, because a parse error quotes the file, tokens and all, and errors are told to the sandbox.
  const hosts: unknown = (await import('yaml')).parse(hostsFile(env), { logLevel: 'silent' });
  const host = asObject(asObject(hosts)['github.com']);
  const logins = [...new Set([host.user, ...Object.keys(asObject(host.users))])].filter(Boolean).map(String);
  const stored = await Promise.all(
    logins.map(async (login) => ({ login, token: await askGh(env, login === host.user ? [] : ['--user', login]) })),
  );
  return [{ login: '', token: envToken(env) }, ...stored].filter(({ token }) => /^[!-~]+$/.test(token));
}

function envToken(env: NodeJS.ProcessEnv): string {
  return (env.GH_TOKEN || env.GITHUB_TOKEN || '').trim();
}

function hostsFile(env: NodeJS.ProcessEnv): string {
  const folder = env.GH_CONFIG_DIR || join(env.XDG_CONFIG_HOME || join(env.HOME ?? '/', '.config'), 'gh');
  return readText(join(folder, 'hosts.yml')) ?? '';
}

/** Only gh can reach the system's keyring. */
async function askGh(env: NodeJS.ProcessEnv, flags: string[]): Promise<string> {
  const options = { env: { ...env, GH_TOKEN: undefined, GITHUB_TOKEN: undefined }, cwd: '/' };
  const { status, stdout } = await run(['gh', 'auth', 'token', '--hostname', 'github.com', ...flags], options);
  return status === 0 ? stdout.trim() : '';
}
