import { join, resolve } from 'node:path';
import type { Context } from '../../host/context.ts';
import { ownAccount } from '../../shared/account.ts';
import { findProgram, run } from '../../shared/run.ts';
import { type GitConfig, type GitSetting, readGitConfig, valuesOf } from './config.ts';

export interface GitIdentity {
  name: string;
  email: string;
}

/** The system's and the user's git configuration. */
export function hostGitConfig({ env, userHome }: Context): GitConfig {
  const own = [join(env.XDG_CONFIG_HOME || join(userHome, '.config'), 'git/config'), join(userHome, '.gitconfig')];
  const paths = [env.GIT_CONFIG_SYSTEM || '/etc/gitconfig', ...(env.GIT_CONFIG_GLOBAL ? [env.GIT_CONFIG_GLOBAL] : own)];
  return readGitConfig(
    paths.map((path) => resolve(path)),
    userHome,
  );
}

/**
 * The system's and the user's git settings as they apply in this workspace. git is run only if there is an `includeIf`.
 */
export async function effectiveSettings(
  { env }: Context,
  workspace: string,
  known: GitSetting[],
): Promise<GitSetting[]> {
  const git = known.some(([key]) => key.startsWith('includeif.')) && findProgram('git', env.PATH);
  if (!git) return known;
  // `git config` runs nothing that a repository names.
  const query = ['config', '--null', '--list', '--show-scope'];
  const { status, stdout } = await run([git, '-C', workspace, ...query], { env, cwd: '/', timeoutMs: 3000 });
  if (status !== 0) return known;
  return [...stdout.matchAll(/(\w+)\0([^\0\n]+)(?:\n([^\0]*))?\0/g)]
    .filter(([, scope]) => scope === 'system' || scope === 'global')
    .map(([, , key = '', value = 'true']) => [key, value]);
}

/** Who the host's git would commit as. */
export function gitIdentity({ env }: Context, settings: GitSetting[]): GitIdentity {
  const last = (key: string): string | undefined => valuesOf(settings, key).at(-1);
  const login = env.USER || ownAccount()?.username || 'sandy';
  return {
    name: env.GIT_USER_NAME || env.GIT_AUTHOR_NAME || last('user.name') || login,
    email: env.GIT_USER_EMAIL || env.GIT_AUTHOR_EMAIL || last('user.email') || env.EMAIL || `${login}@localhost`,
  };
}

/** What the user has told jj. It is asked outside any repository, so that it reads the user's own settings alone. */
export async function jujutsuIdentity({ env }: Context): Promise<Partial<GitIdentity>> {
  const program = findProgram('jj', env.PATH);
  const ask = async (key: string): Promise<[string, string][]> => {
    const answer =
      program && (await run([program, 'config', 'get', `user.${key}`], { env, cwd: '/', timeoutMs: 3000 }));
    return answer && answer.status === 0 && answer.stdout.trim() ? [[key, answer.stdout.trim()]] : [];
  };
  return Object.fromEntries((await Promise.all(['name', 'email'].map(ask))).flat());
}
