import { userInfo } from 'node:os';
import { join, resolve } from 'node:path';
import type { Context } from '../../host/context.ts';
import { unless } from '../../shared/errors.ts';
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

/** Who the host's git would commit as here. git is run only when a condition may decide that. */
export async function gitIdentity({ env }: Context, workspace: string, known: GitSetting[]): Promise<GitIdentity> {
  const isConditional = known.some(([key]) => key.startsWith('includeif.'));
  const settings = (isConditional && (await askGit(env, workspace))) || known;
  const last = (key: string): string | undefined => valuesOf(settings, key).at(-1);
  const login = env.USER || unless(['ERR_SYSTEM_ERROR'], () => userInfo().username) || 'sandy';
  return {
    name: env.GIT_USER_NAME || env.GIT_AUTHOR_NAME || last('user.name') || login,
    email: env.GIT_USER_EMAIL || env.GIT_AUTHOR_EMAIL || last('user.email') || env.EMAIL || `${login}@localhost`,
  };
}

/** `git config` runs nothing that a repository names. */
async function askGit(env: NodeJS.ProcessEnv, workspace: string): Promise<GitSetting[] | undefined> {
  const git = findProgram('git', env.PATH);
  if (!git) return undefined;
  const query = ['config', '--null', '--get-regexp', '^user\\.(name|email)$'];
  const { status, stdout } = await run([git, '-C', workspace, ...query], { env, cwd: '/', timeoutMs: 3000 });
  if (status > 1) return undefined;
  return stdout.split('\0').map((entry) => {
    const [key = '', value = ''] = entry.split('\n');
    return [key, value];
  });
}
