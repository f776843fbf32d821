import { join } from 'node:path';
import type { World } from './world.ts';

const PROGRAM =
  'lib/node_modules/@anthropic-ai/claude-code/node_modules/@anthropic-ai/claude-code-linux-$(node -p process.arch)';

/** Its `claude` prints the version that was asked for and a stamp of its build. Version 6.6.6 does not start. */
const NPM = `#!/bin/sh
for last; do :; done
mkdir -p $4/bin $4/${PROGRAM} && cd $4/${PROGRAM}
printf '#!/bin/sh\\necho %s %s; [ %s != 6.6.6 ]' \${last##*@} $(date +%N) \${last##*@} >claude && chmod +x claude
`;

/**
 * Makes the world build on a base whose apt-get, npm and npx are stand-ins. Its builds take seconds, need no registry
 * and leave the lab's own images alone. Gives a function that lists the images made since.
 */
export async function useOfflineBase(w: World): Promise<() => Promise<string[]>> {
  const all = async () =>
    (await w.run(['docker', 'images', '--format', '{{.Repository}}:{{.Tag}}'])).stdout.trim().split('\n');
  const before = await all();
  const made = async () => (await all()).filter((image) => !before.includes(image) && !image.includes('<'));
  w.defer(async () => w.run(['docker', 'rmi', ...(await made())]));
  const context = join(w.root, 'base');
  w.write(join(context, 'apt-get'), '#!/bin/sh\n', 0o755);
  w.write(join(context, 'npm'), NPM, 0o755);
  w.write(
    join(context, 'npx'),
    '#!/bin/sh\nmkdir -p $PLAYWRIGHT_BROWSERS_PATH && echo "$@" >$PLAYWRIGHT_BROWSERS_PATH/asked\n',
    0o755,
  );
  w.write(join(context, 'Dockerfile'), `FROM ${w.env.SANDY_BASE_IMAGE}\nCOPY apt-get npm npx /usr/local/sbin/\n`);
  await w.run(['docker', 'build', '-t', 'localhost/offline-base', context]);
  Object.assign(w.env, {
    SANDY_BASE_IMAGE: 'localhost/offline-base',
    SANDY_AGENT_VERSIONS: undefined,
    SANDY_ENGINE: 'docker',
  });
  return made;
}
