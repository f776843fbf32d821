import { join } from 'node:path';
import type { Agent, AgentInput } from '../agents/types.ts';
import type { Context } from '../host/context.ts';
import { unless } from '../shared/errors.ts';
import { sandboxDir } from '../store/layout.ts';
import * as untrusted from '../untrusted/index.ts';
import type { Located } from '../workspace/identity.ts';
import { readUserFile } from './user-files.ts';

export interface AgentFacts {
  /** The texts of its `hostFiles`, and what its `lookUp` found. */
  files: AgentInput['files'];
  /** The text of a login that was made inside the sandbox. */
  ownLogin: string | undefined;
}

const MAX_LOGIN_BYTES = 256 << 10;

export async function agentFacts(
  context: Context,
  { sandbox, workspace }: Located,
  agents: Agent[],
  { config, remote }: Pick<AgentInput, 'config' | 'remote'>,
): Promise<Record<string, AgentFacts>> {
  const { home, userHome, env } = context;
  const read = (path: string): string | undefined => readUserFile(context, workspace, join(userHome, path));
  const gather = async (agent: Agent): Promise<[string, AgentFacts]> => {
    const files = Object.fromEntries(Object.entries(agent.hostFiles).map(([id, path]) => [id, read(path)]));
    const found = await agent.lookUp?.({ config, files, remote, env });
    const ownLogin = readOwnLogin(sandboxDir(home, sandbox.id), agent);
    return [agent.name, { files: { ...files, ...found }, ownLogin }];
  };
  return Object.fromEntries(await Promise.all(agents.map(gather)));
}

function readOwnLogin(folder: string, { login }: Agent): string | undefined {
  try {
    return (
      unless(['ENOENT', 'EACCES'], () => untrusted.readText(folder, login.stored, MAX_LOGIN_BYTES))?.trim() || undefined
    );
  } catch (error) {
    if (error instanceof untrusted.UntrustedPathError) return undefined;
    throw error;
  }
}
