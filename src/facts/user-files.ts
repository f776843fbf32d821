// The user's own files can lie in a workspace too, as when it holds their dotfiles. The agent could then make one a
// link, and choose what the next launch reads or mounts for it.
import { dirname } from 'node:path';
import { type Context, physicalPath } from '../host/context.ts';
import { isWithin } from '../shared/paths.ts';
import { printable } from '../shared/text.ts';
import { type Destination, follow, readText } from '../untrusted/index.ts';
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

/** For what goes into the sandbox. `undefined` if it is missing or refused. All but a regular file reads as empty. */
export function readUserFile(context: Context, workspace: Workspace, path: string): string | undefined {
  const end = follow('/', path);
  if (!end.kind) return undefined;
  const link = linkInWorkspace(context, end, workspace);
  if (!link) return end.kind === 'file' ? readText('/', end.path.slice(1), MAX_BYTES) : '';
  context.log.warn(
    printable(
      `${path} leads through ${link}, a link in a workspace, so the sandbox does without it. If you did not make that link, remove it.`,
    ),
  );
  return undefined;
}
