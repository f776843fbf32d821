import { isAbsolute } from 'node:path';
import { hostPath } from '../../agents/common/host-paths.ts';
import { parseSettings } from '../../agents/settings.ts';
import type { Agent } from '../../agents/types.ts';
import { isAgentWritable, linkInWorkspace, readUserFile } from '../../facts/user-files.ts';
import type { Context } from '../../host/context.ts';
import { Log } from '../../host/log.ts';
import { makeFolder } from '../../shared/files.ts';
import { asObject } from '../../shared/json.ts';
import { type Argv, findProgram } from '../../shared/run.ts';
import { emptyFolder } from '../../store/login-layout.ts';
import * as untrusted from '../../untrusted/index.ts';
import type { Workspace } from '../../workspace/identity.ts';

/** The host as one agent's own programs see it. */
export interface TokenHost {
  agent: Agent;
  /** Its environment has the folder variables of the launch. */
  context: Context;
  workspace: Workspace;
  /** Told of every secret value that is read, before it is used. */
  hide(values: string[]): void;
}

export interface HostCommand {
  argv: Argv;
  env: NodeJS.ProcessEnv;
  cwd: string;
}

/** How to run a program of the user's, or why it must not run. */
export function hostCommand(
  { agent, context, workspace }: TokenHost,
  { argv: [name, ...args], env, obeys }: { argv: Argv; env?: NodeJS.ProcessEnv; obeys: string[] },
): HostCommand | string {
  const program = isAbsolute(name) ? name : findProgram(name, context.env.PATH);
  if (!program) return `the host has no ${name} on its PATH`;
  const writable = [program, ...obeys.map((path) => (isAbsolute(path) ? path : hostPath(agent, context, path)))].find(
    (path) =>
      isAgentWritable(context, workspace, path) || linkInWorkspace(context, untrusted.follow('/', path), workspace),
  );
  if (writable) return `${writable} lies in a workspace, where an agent can write it`;
  const cwd = emptyFolder(context.home);
  makeFolder(cwd);
  return {
    argv: [program, ...args],
    env: { ...context.env, ...settingsEnv({ agent, context, workspace }), PWD: cwd, ...env },
    cwd,
  };
}

/** Such as a company's proxy and certificate, without which a renewal cannot reach the vendor. */
function settingsEnv({ agent, context, workspace }: Omit<TokenHost, 'hide'>): Record<string, string> {
  const path = agent.envSettings && hostPath(agent, context, agent.envSettings);
  if (!path || isAgentWritable(context, workspace, path)) return {};
  const settings = parseSettings(readUserFile({ ...context, log: new Log() }, workspace, path));
  return Object.fromEntries(Object.entries(asObject(settings?.env)).map(([name, value]) => [name, String(value)]));
}
