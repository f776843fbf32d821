// Finds the user's own files safely. They can lie in a workspace, as when it holds their dotfiles. The agent could then
// replace one with a symlink, and choose what the next launch reads or mounts for it.

import { dirname, resolve } from 'node:path';
import type { Config } from '../config/keys.ts';
import { type Context, physicalPath } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { expandTilde, isWithin } from '../shared/paths.ts';
import { printable } from '../shared/text.ts';
import type { Destination } from '../untrusted/index.ts';
import * as untrusted from '../untrusted/index.ts';
import type { Workspace } from '../workspace/identity.ts';
import { sandboxedPaths } from '../workspace/sandboxed.ts';

const MAX_BYTES = 256 << 20;

/** The first link on the way that an agent could have made, in this workspace or in another. */
export function linkInWorkspace(context: Context, { links }: Destination, workspace: Workspace): string | undefined {
  const isSandboxed = sandboxedPaths(context);
  return links.find(({ path }) => {
    const folder = physicalPath(dirname(path));
    return isWithin(workspace.path, folder) || isSandboxed(folder);
  })?.path;
}

/** Whether the path leads into this workspace or another sandbox's. */
export function isAgentWritable(context: Context, workspace: Workspace, path: string): boolean {
  const real = physicalPath(path);
  return isWithin(workspace.path, real) || sandboxedPaths(context)(dirname(real));
}

/**
 * Reads a file of the user's that is to be copied into the sandbox. `undefined` if it is missing or behind a symlink
 * that an agent could have made. Anything but a regular file reads as empty.
 */
export function readUserFile(context: Context, workspace: Workspace, path: string): string | undefined {
  const end = untrusted.follow('/', path);
  if (!end.kind) return undefined;
  const link = linkInWorkspace(context, end, workspace);
  if (!link) return end.kind === 'file' ? untrusted.readText('/', end.path.slice(1), MAX_BYTES) : '';
  context.log.warn(
    printable(
      `${path} leads through ${link}, a link in a workspace, so the sandbox does without it. If you did not make that link, remove it.`,
    ),
  );
  return undefined;
}

export function screenshotFolder(context: Context, workspace: Workspace, config: Config): string | undefined {
  if (!config.SANDY_SCREENSHOT_DIR) return undefined;
  const given = resolve(workspace.path, expandTilde(config.SANDY_SCREENSHOT_DIR, context.userHome));
  const end = untrusted.follow('/', given);
  if (linkInWorkspace(context, end, workspace)) {
    throw new SandyError(
      'unsafe_path',
      `SANDY_SCREENSHOT_DIR=${given} leads through a link in a workspace.`,
      'Name the folder itself.',
    );
  }
  return end.kind === 'folder' ? physicalPath(end.path) : undefined;
}
