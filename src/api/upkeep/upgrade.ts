import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { parseObject } from '../../shared/json.ts';
import { isOlder, VERSION } from '../../shared/release.ts';
import { run as runProgram } from '../../shared/run.ts';

/** Moves the clone at `root` forward along its own upstream. Gives the version that it now has, unless it was up to date. */
export async function upgradeClone({ env }: Context, root: string): Promise<string | undefined> {
  const git = async (...args: string[]): Promise<string> => {
    const { status, stdout, stderr } = await runProgram(['git', ...args], { env, cwd: root, timeoutMs: 120_000 });
    if (status === 0) return stdout.trim();
    throw new SandyError(
      'host_command_failed',
      `git ${args[0]} failed in ${root}: ${stderr.trim()}`,
      'Mend that there, then run sandy --upgrade again.',
    );
  };
  await git('fetch', '--quiet');
  const offered = String(parseObject(await git('show', '@{upstream}:package.json'))?.version);
  if (isOlder(offered, VERSION)) {
    throw new SandyError(
      'unsupported',
      `The source now offers ${offered}, which is older than ${VERSION}.`,
      'Nothing was changed.',
    );
  }
  const behind = Number(await git('rev-list', '--count', 'HEAD..@{upstream}'));
  if (behind > 0) await git('merge', '--quiet', '--ff-only', '@{upstream}');
  return behind > 0 ? offered : undefined;
}
