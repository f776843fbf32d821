import { isAbsolute, join, relative } from 'node:path';
import { expandTilde, isWithin } from '../../shared/paths.ts';
import type { Agent } from '../types.ts';

/** Where the host's agent keeps the file that usually lies at `path` below the home. */
export function hostPath(
  { folderVariables = {} }: Pick<Agent, 'folderVariables'>,
  { env, userHome }: { env: NodeJS.ProcessEnv; userHome: string },
  path: string,
): string {
  for (const [variable, moves] of Object.entries(folderVariables)) {
    const folder = expandTilde(env[variable] ?? '', userHome);
    const move = Object.entries(moves).find(([usual]) => isWithin(`/${usual}`, `/${path}`));
    // A relative value would start in the workspace, which the agent can write.
    if (move && isAbsolute(folder)) return join(folder, move[1], relative(`/${move[0]}`, `/${path}`));
  }
  return join(userHome, path);
}
