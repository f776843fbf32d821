import { hostPath } from '../agents/common/host-paths.ts';
import type { Agent, AgentInput } from '../agents/types.ts';
import type { Context } from '../host/context.ts';
import { unless } from '../shared/errors.ts';
import { pickVariables } from '../shared/user-settings.ts';
import { sandboxDir } from '../store/layout.ts';
import * as untrusted from '../untrusted/index.ts';
import type { Located } from '../workspace/identity.ts';
import { isAgentWritable, readUserFile } from './user-files.ts';

export interface AgentFacts {
  /** The texts of its `hostFiles`, and what its `lookUp` found. */
  files: AgentInput['files'];
  agentWritable: AgentInput['agentWritable'];
  /** The values of those of its `folderVariables` that are set. */
  folders: Record<string, string>;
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
  const { home, env } = context;
  const gather = async (agent: Agent): Promise<[string, AgentFacts]> => {
    const paths = Object.entries(agent.hostFiles).map(([id, path]) => [id, hostPath(agent, context, path)] as const);
    const files = Object.fromEntries(paths.map(([id, path]) => [id, readUserFile(context, workspace, path)]));
    const agentWritable = paths.flatMap(([id, path]) =>
      files[id] && isAgentWritable(context, workspace, path) ? id : [],
    );
    const found = await agent.lookUp?.({ config, files, agentWritable, remote, env });
    const ownLogin = readOwnLogin(sandboxDir(home, sandbox.id), agent, (text) => context.log.warn(text));
    const folders = pickVariables(env, Object.keys(agent.folderVariables ?? {}));
    return [agent.name, { files: { ...files, ...found }, agentWritable, folders, ownLogin }];
  };
  return Object.fromEntries(await Promise.all(agents.map(gather)));
}

export function readOwnLogin(folder: string, { login }: Agent, warn?: (text: string) => void): string | undefined {
  try {
    return (
      unless(['ENOENT', 'EACCES'], () => untrusted.readText(folder, login.stored, MAX_LOGIN_BYTES))?.trim() || undefined
    );
  } catch (error) {
    if (!(error instanceof untrusted.UntrustedPathError)) throw error;
    if (error.problem === 'too-large')
      warn?.(`${error.message}, so it does not count as a login. Remove it, and sign in again.`);
    return undefined;
  }
}
