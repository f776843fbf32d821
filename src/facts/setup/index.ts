import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { hostPath } from '../../agents/common/host-paths.ts';
import type { UserSetup } from '../../agents/setup/types.ts';
import type { Agent } from '../../agents/types.ts';
import type { Config } from '../../config/keys.ts';
import type { Context } from '../../host/context.ts';
import type { Placement } from '../../workspace/placement.ts';
import type { SetupFacts } from './inventory.ts';

/** By agent: the user's own set-up of it. An agent of which the host has none is absent, and costs a launch no code. */
export async function setupFacts(
  context: Context,
  placement: Placement,
  agents: Agent[],
  config: Config,
): Promise<Record<string, SetupFacts>> {
  const found: Record<string, SetupFacts> = {};
  for (const agent of agents) {
    const table = agent.userSetup;
    if (!table || !hasAny(context, placement, agent, table)) continue;
    found[agent.name] = (await import('./gather.ts')).gatherSetup(context, placement, agent, table, config);
  }
  return found;
}

function hasAny(context: Context, { workspace }: Placement, agent: Agent, table: UserSetup): boolean {
  const usual = [...table.files, ...table.settings].map(({ path }) => (path.includes('*') ? dirname(path) : path));
  const others = [...table.variables, ...Object.keys(table.unsupported ?? {})];
  return (
    [...table.keeps, ...usual].some((path) => existsSync(hostPath(agent, context, path))) ||
    table.files.some(({ fallback }) => fallback && existsSync(join(context.userHome, fallback))) ||
    table.projectFiles.some((name) => existsSync(join(workspace.path, name))) ||
    others.some((name) => (name.startsWith('/') ? existsSync(name) : context.env[name]))
  );
}
