// The user's own files can lie in the workspace too, as when it holds their dotfiles. The agent could then make one a
// link, and choose what the next launch reads or mounts for it.
import { dirname } from 'node:path';
import { type Context, physicalPath } from '../host/context.ts';
import { isWithin } from '../shared/paths.ts';
import { printable } from '../shared/text.ts';
import { type Destination, follow, readText } from '../untrusted/index.ts';
import type { Workspace } from '../workspace/identity.ts';

const MAX_BYTES = 256 << 20;

/** The first link on the way that the agent could have made. */
export function linkInWorkspace({ links }: Destination, workspace: Workspace): string | undefined {
  return links.find(({ path }) => isWithin(workspace.path, physicalPath(dirname(path))))?.path;
}

/** For what goes into the sandbox. `undefined` if it is missing or refused. All but a regular file reads as empty. */
export function readUserFile({ log }: Context, workspace: Workspace, path: string): string | undefined {
  const end = follow('/', path);
  if (!end.kind) return undefined;
  const link = linkInWorkspace(end, workspace);
  if (!link) return end.kind === 'file' ? readText('/', end.path.slice(1), MAX_BYTES) : '';
  log.warn(
    printable(
      `${path} leads through ${link}, a link in the workspace, so the sandbox does without it. If you did not make that link, remove it.`,
    ),
  );
  return undefined;
}
