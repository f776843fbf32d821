import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { upgradeClone } from '../../api/upkeep/upgrade.ts';
import type { Context } from '../../host/context.ts';
import { distPath, ORIGIN, VERSION } from '../../shared/release.ts';
import { shellWord } from '../../shared/text.ts';
import type { Invocation } from '../flags.ts';

/** A clone moves forward along its own upstream. An installed copy cannot replace itself, so it says how. */
export async function run(context: Context, { flags }: Invocation): Promise<number> {
  const { log } = context;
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
  const offered = await upgradeClone(context, root);
  log.info(offered ? `Upgraded to ${offered}. The next ./sandy builds it.` : `sandy ${VERSION} is up to date.`);
  return 0;
}
