// Hook managers install themselves by writing git's config or its hooks, and both are read-only. So what they install
// inside goes to a private place, where only the sandbox's git looks.
import { existsSync, lstatSync } from 'node:fs';
import { join } from 'node:path';
import { makeFolder, namesIn, replaceFile } from '../../shared/files.ts';
import { GIT_STATE } from '../../shared/git/guards.ts';
import { askGit, runGit } from '../../shared/git/repository.ts';
import { sha256 } from '../../shared/hash.ts';
import { shellWord } from '../../shared/text.ts';
import { operands } from './command-line.ts';
import { type Invocation, programOf, refusal, runRealGit, tell } from './invocation.ts';

export const PRIVATE_CONFIG = `${GIT_STATE}/config`;

/** `git config core.hooksPath DIR`, as husky runs it. */
export async function setHooksPath(invocation: Invocation): Promise<number> {
  const { line, repository } = invocation;
  const [key, value, ...rest] = operands(line).slice(line.args[0] === 'set' ? 1 : 0);
  const isLocal = line.args.every((arg) => !arg.startsWith('-') || ['--local', '--replace-all'].includes(arg));
  const sets = key?.toLowerCase() === 'core.hookspath' && value !== undefined && rest.length === 0 && isLocal;
  if (!sets || !hasReadOnlyConfig(invocation)) return runRealGit(programOf(invocation), line);
  if (askGit(repository, 'config', 'core.hooksPath') === value) return 0;
  const own = askGit(repository, 'config', '--local', '--includes', 'core.hooksPath');
  if (own !== undefined) {
    throw refusal(
      `the repository's config is read-only, and it names ${own} for the hooks. Those in ${value} will not run.`,
      `Ask the operator to run: git config core.hooksPath ${shellWord(value)}`,
    );
  }
  setPrivately(invocation, 'core.hooksPath', value);
  tell(`The hooks in ${value} now run in this sandbox. The host's git is unchanged.`);
  return 0;
}

/** `git rev-parse --git-path hooks`, which is how lefthook finds where to install. */
export function offerPrivateHooks(invocation: Invocation): Promise<number> {
  const { line, repository, commonDir } = invocation;
  const asks = line.args.some((arg, index) => arg === '--git-path' && line.args[index + 1]?.split('/')[0] === 'hooks');
  const hooks = join(privateFolder(commonDir), 'hooks');
  if (asks && hasReadOnlyConfig(invocation) && askGit(repository, 'config', 'core.hooksPath') === undefined) {
    makeFolder(hooks);
    forwardHostHooks(commonDir);
    setPrivately(invocation, 'core.hooksPath', hooks);
  }
  return runRealGit(programOf(invocation), line);
}

/** A repository that has private hooks still runs the host's, where none has taken their place. */
export function forwardHostHooks(commonDir: string): void {
  const hooks = join(privateFolder(commonDir), 'hooks');
  if (!existsSync(hooks)) return;
  // No hook has a dot in its name.
  for (const name of namesIn(join(commonDir, 'hooks')).filter((it) => !it.includes('.'))) {
    const original = shellWord(join(commonDir, 'hooks', name));
    const script = `#!/bin/sh\n[ ! -x ${original} ] || exec ${original} "$@"\n`;
    if (!lstatSync(join(hooks, name), { throwIfNoEntry: false })) replaceFile(join(hooks, name), script, 0o755);
  }
}

/** Sets a key for this repository and its worktrees, below its own config. */
export function setPrivately({ repository, commonDir }: Invocation, key: string, value: string): void {
  const file = join(privateFolder(commonDir), 'config');
  const pattern = commonDir.replace(/[\\*?[]/g, '\\$&');
  const set = (path: string, name: string, text: string): void => {
    const { ok, stderr } = runGit(repository, ['config', '--file', path, name, text]);
    if (!ok) throw new Error(`${name} could not be set: ${stderr}`);
  };
  makeFolder(privateFolder(commonDir));
  set(file, key, value);
  for (const place of [pattern, `${pattern}/worktrees/*`]) set(PRIVATE_CONFIG, `includeIf.gitdir:${place}.path`, file);
}

/** False in a repository that was made since the launch. */
export function hasReadOnlyConfig({ guards, commonDir }: Invocation): boolean {
  return guards.gitDirs.includes(commonDir);
}

function privateFolder(commonDir: string): string {
  return join(GIT_STATE, sha256(commonDir).slice(0, 16));
}
