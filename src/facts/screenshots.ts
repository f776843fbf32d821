import { resolve } from 'node:path';
import type { Config } from '../config/keys.ts';
import { type Context, physicalPath } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { expandTilde } from '../shared/paths.ts';
import { follow } from '../untrusted/index.ts';
import type { Workspace } from '../workspace/identity.ts';
import { linkInWorkspace } from './user-files.ts';

export function screenshotFolder(context: Context, workspace: Workspace, config: Config): string | undefined {
  if (!config.SANDY_SCREENSHOT_DIR) return undefined;
  const given = resolve(workspace.path, expandTilde(config.SANDY_SCREENSHOT_DIR, context.userHome));
  const end = follow('/', given);
  if (linkInWorkspace(context, end, workspace)) {
    throw new SandyError(
      'unsafe_path',
      `SANDY_SCREENSHOT_DIR=${given} leads through a link in a workspace.`,
      'Name the folder itself.',
    );
  }
  return end.kind === 'folder' ? physicalPath(end.path) : undefined;
}
