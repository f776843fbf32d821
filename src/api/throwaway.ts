// A home and projects that last for one command, for the demo and the self-test.

import { writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Setting } from '../config/file.ts';
import { readConfigFiles } from '../config/sources.ts';
import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { makeFolder } from '../shared/files.ts';
import { run } from '../shared/run.ts';
import { cacheDir, IN_CACHE, IN_HOME } from '../store/layout.ts';
import * as untrusted from '../untrusted/index.ts';

/** All that is taken from the user's settings: how to get an engine and an agent on this machine. */
const BORROWED = [
  'SANDY_ENGINE',
  'SANDY_LINK',
  'SANDY_RUNTIME',
  'SANDY_BASE_IMAGE',
  'SANDY_TOOLCHAINS',
  'SANDY_BUILD_NETWORK',
  'SANDY_CA_CERTS',
  'SANDY_AGENT_VERSIONS',
];

/** `.secrets` is never opened. */
export function borrowedSettings({ home, env }: Context): Setting[] {
  const path = join(home, IN_HOME.config);
  const fromEnv = BORROWED.map((name) => ({ name, text: env[name] ?? '', origin: 'the environment' }));
  return [...readConfigFiles([path]).settings, ...fromEnv].filter(({ name, text }) => BORROWED.includes(name) && text);
}

/** Gives `use` the context of an empty home. It must end its sandboxes before it returns, since the home is then removed. */
export async function withThrowawayHome<T>(
  real: Context,
  name: string,
  use: (context: Context) => Promise<T>,
): Promise<T> {
  // Not in /tmp, which an engine's virtual machine may not share.
  const userHome = join(cacheDir(real.home), IN_CACHE.scratch(name));
  makeFolder(userHome);
  const env = { PATH: real.env.PATH, HOME: userHome, GIT_CONFIG_NOSYSTEM: '1' };
  try {
    writeFileSync(join(userHome, '.gitconfig'), `[user]\n\tname = sandy ${name}\n\temail = ${name}@example.com\n`);
    return await use({ env, userHome, home: join(userHome, '.sandy'), log: real.log });
  } finally {
    untrusted.removeTree(cacheDir(real.home), basename(userHome), 'stopped');
  }
}

/** Makes a repository with these files and one commit in a throwaway home, and gives its path. */
export async function makeProject(
  { userHome, env }: Context,
  name: string,
  files: Record<string, string>,
): Promise<string> {
  const cwd = join(userHome, name);
  makeFolder(cwd);
  for (const [file, content] of Object.entries(files)) writeFileSync(join(cwd, file), content);
  for (const args of [
    ['init', '-q'],
    ['add', '-A'],
    ['commit', '-qm', 'Start'],
  ]) {
    const { status, stderr } = await run(['git', ...args], { cwd, env });
    if (status !== 0)
      throw new SandyError(
        'host_command_failed',
        `This needs git, and git ${args[0]} failed: ${stderr.trim()}`,
        'Install git.',
      );
  }
  makeFolder(join(cwd, '.git/hooks'));
  return cwd;
}
