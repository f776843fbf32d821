// The demo's throwaway home, projects and sandboxes.

import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { planLaunch } from '../../api/planning/index.ts';
import { borrowedSettings, makeProject, withThrowawayHome } from '../../api/throwaway.ts';
import { soonestEngine } from '../../engines/alternatives.ts';
import { checkRuntime, firstThatAnswers, localEngines } from '../../engines/index.ts';
import type { Engine } from '../../engines/types.ts';
import type { Context } from '../../host/context.ts';
import type { Planned } from '../../plan/index.ts';
import { makeFolder } from '../../shared/files.ts';
import { lockSandbox } from '../../supervisor/lock.ts';
import { awaitPrompts } from '../../supervisor/readiness.ts';
import { Supervisor } from '../../supervisor/supervisor.ts';
import { locateSandbox } from '../../workspace/identity.ts';
import { ScriptedAgent } from './scripted-agent.ts';

const PROJECTS = {
  shop: { 'greeting.txt': 'Helo, world\n' },
  billing: { 'port.txt': `${8000 + (randomBytes(1)[0] ?? 0)}\n` },
};

/** Work of the user's in each project, which git has never seen. */
export const DRAFT = { name: 'draft.txt', text: 'Free shipping on Fridays?\n' };

export interface Project {
  path: string;
  agent: ScriptedAgent;
  supervisor: Supervisor;
}

export interface Stage {
  /** Of the temporary home. */
  context: Context;
  engine: Engine;
  /** Made up for this run, and treated as a real one. */
  key: string;
  shop: Project;
  billing: Project;
}

/** Gives `play` two live sandboxes, and removes all of it afterwards. */
export function withStage<T>(real: Context, signal: AbortSignal, play: (stage: Stage) => Promise<T>): Promise<T> {
  return withThrowawayHome(real, 'demo', (context) => withSandboxes(real, context, signal, play));
}

async function withSandboxes<T>(
  real: Context,
  context: Context,
  signal: AbortSignal,
  play: (stage: Stage) => Promise<T>,
): Promise<T> {
  const settings = borrowedSettings(real);
  const chosen = settings.findLast(({ name }) => name === 'SANDY_ENGINE')?.text.toLowerCase() ?? 'auto';
  const key = `sk-ant-demo-${randomBytes(16).toString('hex')}`;
  const endings: (() => Promise<void>)[] = [];

  const prepare = async (
    name: keyof typeof PROJECTS,
    peer: string,
  ): Promise<{ planned: Planned; agent: ScriptedAgent }> => {
    const agent = await ScriptedAgent.start();
    endings.push(() => agent.close());
    const own = {
      ANTHROPIC_API_KEY: key,
      ANTHROPIC_BASE_URL: agent.url,
      SANDY_EGRESS_STRICT: '1',
      SANDY_HANDOFF_PEERS: `~/${peer}`,
      SANDY_GITHUB: 'off',
    };
    const path = await makeProject(context, name, PROJECTS[name]);
    writeFileSync(join(path, DRAFT.name), DRAFT.text);
    const planned = await planLaunch(context, {
      ...locateSandbox(context, path),
      request: { command: { kind: 'panes' }, agentArgs: [], newSession: true, daemon: false },
      settings: [...settings, ...Object.entries(own).map(([name, text]) => ({ name, text, origin: 'the demo' }))],
      rebuild: false,
    });
    return { planned, agent };
  };
  const open = async (
    engine: Engine,
    { planned, agent }: { planned: Planned; agent: ScriptedAgent },
  ): Promise<Project> => {
    const supervisor = new Supervisor(context, planned, engine, await lockSandbox(context, planned.plan.sandbox));
    endings.push(() => supervisor.stop());
    await supervisor.start(signal);
    await supervisor.openPanes({ columns: 120, rows: 40 });
    await awaitPrompts(() => supervisor.describe(), planned.plan, signal);
    return { path: planned.plan.workspace.path, agent, supervisor };
  };

  try {
    for (const name of Object.keys(PROJECTS)) makeFolder(join(context.userHome, name));
    const [first, second] = [await prepare('shop', 'billing'), await prepare('billing', 'shop')];
    const { image, runtime } = first.planned.plan;
    // The real context, so that the image or install is there for the next demo and for real use.
    const any = (): Promise<Engine> => (runtime ? firstThatAnswers(real) : soonestEngine(real, image));
    // Never a cluster, since the two projects are mounted.
    const engine = localEngines(real).find(({ name }) => name === chosen) ?? (await any());
    await checkRuntime(engine, first.planned.plan);
    await engine.prepare(image, { effort: 'trust', signal });
    const opening = [open(engine, first), open(engine, second)] as const;
    // Both must have settled before the clean-up, also when one fails.
    await Promise.allSettled(opening);
    const [shop, billing] = await Promise.all(opening);
    return await play({ context, engine, key, shop, billing });
  } finally {
    await Promise.all(endings.map((end) => end()));
  }
}
