import { spawnSync } from 'node:child_process';
import { argvOf } from './command-line.ts';
import { hasReadOnlyConfig } from './hooks.ts';
import { type Invocation, programOf, refusal } from './invocation.ts';

const ONLY_THE_CONFIG = /branch is (renamed|copied), but update of config-?.file failed/i;

/** `git branch -m` and `-c` do their work, and then fail to rewrite the read-only config. That is no failure here. */
export async function runBranch(invocation: Invocation): Promise<number> {
  // git would report success without recording the upstream, and a later pull would take another branch.
  if (invocation.line.args.some((arg) => /^(-u$|--set-upstream-to)/.test(arg)) && hasReadOnlyConfig(invocation)) {
    throw refusal(
      "an upstream is set in the repository's config, which is read-only.",
      'Name the branch each time, as in git pull REMOTE BRANCH. With none, git uses the remote branch of the same name.',
    );
  }
  const { status, stderr } = spawnSync(programOf(invocation), argvOf(invocation.line), {
    stdio: ['inherit', 'inherit', 'pipe'],
    encoding: 'utf8',
    env: { ...process.env, LANGUAGE: 'en' },
  });
  if (ONLY_THE_CONFIG.test(stderr)) return 0;
  process.stderr.write(stderr);
  return status ?? 1;
}
