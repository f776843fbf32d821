import type { Context } from '../host/context.ts';
import { PROTECTED_FILES, protectedFolders } from '../protection/protected-paths.ts';
import { shellWord } from '../shared/text.ts';
import * as untrusted from '../untrusted/index.ts';
import { UntrustedPathError } from '../untrusted/index.ts';

/**
 * Before 0.13, the bash sandy left an empty stub for each protected path that a workspace lacked. They are named and not
 * removed: one may be the operator's own, and while it is there it is read-only inside.
 */
export function nameOldStubs({ log }: Context, workspace: string): void {
  const files = PROTECTED_FILES.filter((path) => isEmpty(workspace, path, 'file'));
  // git makes these itself.
  const folders = protectedFolders(false).filter(
    (path) => !path.startsWith('.git/') && isEmpty(workspace, path, 'folder'),
  );
  const commands = Object.entries({ rm: files, rmdir: folders })
    .filter(([, paths]) => paths.length > 0)
    .map(([program, paths]) => [program, ...paths].join(' '));
  if (commands.length === 0) return;
  log.warn(
    `An early sandy may have left empty stubs here. Unless they are yours, remove them once the sandbox has ended:\ncd ${shellWord(workspace)} && ${commands.join(' && ')}`,
  );
}

function isEmpty(workspace: string, path: string, kind: 'file' | 'folder'): boolean {
  try {
    const entry = untrusted.statEntry(workspace, path);
    return (
      entry?.kind === kind && (kind === 'file' ? entry.size : untrusted.listEntries(workspace, path)?.length) === 0
    );
  } catch (error) {
    // No stub lies behind a link.
    if (error instanceof UntrustedPathError) return false;
    throw error;
  }
}
