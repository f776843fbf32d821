import { join } from 'node:path';
import { gitConfigVariables } from '../../shared/git/config-text.ts';
import { askGit, type Repository } from '../../shared/git/repository.ts';
import { findProgram } from '../../shared/run.ts';
import * as untrusted from '../../untrusted/index.ts';
import type { GitSetting } from './config.ts';
import { gitFolderOf, verifiedCommonFolder } from './folders.ts';

export interface HostRepository extends Repository {
  gitDir: string;
  /** Git may convert line endings for it. That reads the attributes, which could also name a filter. */
  converts?: boolean;
}

/** The host's git for a work tree that an agent has written. For commands that read no file of the work tree. */
export function hostRepository(env: NodeJS.ProcessEnv, workTree: string): HostRepository | undefined {
  const program = findProgram('git', env.PATH);
  const gitDir = gitFolderOf(workTree)?.path;
  // git would write through an index that is a symlink.
  if (!program || !gitDir || (untrusted.statAt(join(gitDir, 'index'))?.kind ?? 'file') !== 'file') return undefined;
  const inert = ['core.fsmonitor=false', 'core.hooksPath=/dev/null', 'protocol.allow=never'];
  const { PATH, HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_SYSTEM, GIT_CONFIG_NOSYSTEM } = env;
  return {
    workTree,
    gitDir,
    git: [program, `--git-dir=${gitDir}`, `--work-tree=${workTree}`, ...inert.flatMap((it) => ['-c', it])],
    env: {
      PATH,
      HOME,
      XDG_CONFIG_HOME,
      GIT_CONFIG_GLOBAL,
      GIT_CONFIG_SYSTEM,
      GIT_CONFIG_NOSYSTEM,
      GIT_COMMON_DIR: verifiedCommonFolder(gitDir),
      GIT_NO_LAZY_FETCH: '1',
    },
  };
}

/**
 * For commands that hash or write files. The agent can pick any filter or hook of the user's, so all are turned off.
 * The sandbox must be stopped, or the config could gain another meanwhile.
 */
export function withoutPrograms(repository: HostRepository): HostRepository {
  const keys = askGit(repository, 'config', '-z', '--name-only', '--get-regexp', '^(filter|hook)\\..+\\.') ?? '';
  const off = (key: string): GitSetting => [key, key.endsWith('.required') ? 'false' : ''];
  const variables = gitConfigVariables([...new Set(keys.split('\0').filter(Boolean))].map(off));
  return { ...repository, converts: true, env: { ...repository.env, ...variables } };
}
