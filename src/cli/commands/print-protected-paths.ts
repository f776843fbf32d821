import { isOnInEnvironment } from '../../config/keys.ts';
import type { Context } from '../../host/context.ts';
import { PROTECTED_FILES, PROTECTED_GIT_FILES, protectedFolders } from '../../protection/protected-paths.ts';

export function report(context: Context): string {
  const lines = [
    ...PROTECTED_FILES.map((path) => `file:${path}\n`),
    ...PROTECTED_GIT_FILES.map((path) => `gitfile:${path}\n`),
    ...foldersFor(context).map((path) => `dir:${path}\n`),
  ];
  return lines.join('');
}

/** Only the environment counts here: the commands that print sandy's schema read no config file. */
export function foldersFor({ env }: Context): string[] {
  return protectedFolders(isOnInEnvironment(env, 'SANDY_ALLOW_WORKFLOW_EDIT'));
}
