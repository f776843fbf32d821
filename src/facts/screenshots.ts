import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Config } from '../config/keys.ts';
import { type Context, physicalPath } from '../host/context.ts';
import { ifExists, SandyError } from '../shared/errors.ts';
import { expandTilde, isWithin } from '../shared/paths.ts';
import type { Workspace } from '../workspace/identity.ts';

export function screenshotFolder({ userHome }: Context, workspace: Workspace, config: Config): string | undefined {
  if (!config.SANDY_SCREENSHOT_DIR) return undefined;
  const given = resolve(workspace.path, expandTilde(config.SANDY_SCREENSHOT_DIR, userHome));
  const folder = physicalPath(given);
  // The agent can make a link there, and would choose what the next launch mounts.
  if (isWithin(workspace.path, given) && folder !== given) {
    throw new SandyError(
      `SANDY_SCREENSHOT_DIR=${given} leads through a link in the workspace.`,
      'Name the folder itself.',
    );
  }
  return ifExists(() => statSync(folder).isDirectory()) ? folder : undefined;
}
