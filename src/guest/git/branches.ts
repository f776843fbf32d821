import { spawnSync } from 'node:child_process';
import { argvOf } from './command-line.ts';
import { type Invocation, programOf } from './invocation.ts';

const ONLY_THE_CONFIG = /branch is (renamed|copied), but update of config-?.file failed/i;

/** `git branch -m` and `-c` do their work, and then fail to rewrite the read-only config. That is no failure here. */
export async function renameBranch(invocation: Invocation): Promise<number> {
  const { status, stderr } = spawnSync(programOf(invocation), argvOf(invocation.line), {
    stdio: ['inherit', 'inherit', 'pipe'],
    encoding: 'utf8',
    env: { ...process.env, LANGUAGE: 'en' },
  });
  if (ONLY_THE_CONFIG.test(stderr)) return 0;
  process.stderr.write(stderr);
  return status ?? 1;
}
