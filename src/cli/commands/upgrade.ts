import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { parseObject } from '../../shared/json.ts';
import { distPath, isOlder, ORIGIN, VERSION } from '../../shared/release.ts';
import { run as runProgram } from '../../shared/run.ts';
import { shellWord } from '../../shared/text.ts';
import type { Invocation } from '../flags.ts';

/** A clone moves forward along its own upstream. An installed copy cannot replace itself, so it says how. */
export async function run({ env, log }: Context, { flags }: Invocation): Promise<number> {
  const root = distPath('..');
  if (!existsSync(join(root, '.git'))) {
    // npm 12 installs from git only when told that it may.
    const source = ORIGIN ? `${shellWord(ORIGIN)} --allow-git=all` : 'TARBALL_OR_GIT_URL';
    log.info(`This is sandy ${VERSION}, installed by npm. To upgrade it from the same source, run:`);
    process.stdout.write(`npm install -g ${source}\n`);
    return 0;
  }
  if (flags.has('--dry-run')) {
    log.info(`Dry run: would fetch in ${root}, and move that clone forward to its upstream.`);
    return 0;
  }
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
  log.info(behind > 0 ? `Upgraded to ${offered}. The next ./sandy builds it.` : `sandy ${VERSION} is up to date.`);
  return 0;
}
