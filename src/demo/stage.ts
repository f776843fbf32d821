// The demo's throwaway home, projects and sandboxes.
import { randomBytes } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Setting } from '../config/file.ts';
import { readConfigFiles } from '../config/sources.ts';
import { soonestEngine } from '../engines/alternatives.ts';
import { engineNamed } from '../engines/index.ts';
import type { Engine } from '../engines/types.ts';
import type { Context } from '../host/context.ts';
import { cacheDir } from '../host/home.ts';
import type { Planned } from '../plan/index.ts';
import { awaitPrompts } from '../session/background/readiness.ts';
import { planLaunch } from '../session/planning.ts';
import { Supervisor } from '../session/supervisor.ts';
import { lockWorkspace } from '../session/workspace-lock.ts';
import { SandyError } from '../shared/errors.ts';
import { makeFolder } from '../shared/files.ts';
import { run } from '../shared/run.ts';
import { removeTree } from '../untrusted/index.ts';
import { locateWorkspace } from '../workspace/identity.ts';
import { ScriptedAgent } from './scripted-agent.ts';

/** All that the demo takes from the user's settings: how to get an engine and an agent on this machine. */
const BORROWED = [
  'SANDY_ENGINE',
  'SANDY_LINK',
  'SANDY_BASE_IMAGE',
  'SANDY_TOOLCHAINS',
  'SANDY_BUILD_NETWORK',
  'SANDY_CA_CERTS',
  'SANDY_AGENT_VERSIONS',
];

const PROJECTS = {
  shop: { 'greeting.txt': 'Helo, world\n' },
  billing: { 'port.txt': `${8000 + (randomBytes(1)[0] ?? 0)}\n` },
};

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
export async function withStage<T>(real: Context, signal: AbortSignal, play: (stage: Stage) => Promise<T>): Promise<T> {
  const settings = borrowedSettings(real);
  const chosen = settings.findLast(({ name }) => name === 'SANDY_ENGINE')?.text.toLowerCase() ?? 'auto';
  // Not in /tmp, which an engine's virtual machine may not share.
  makeFolder(cacheDir(real.home));
  const userHome = mkdtempSync(join(cacheDir(real.home), 'demo-'));
  const key = `sk-ant-demo-${randomBytes(16).toString('hex')}`;
  const env = { PATH: real.env.PATH, HOME: userHome, GIT_CONFIG_NOSYSTEM: '1' };
  const context: Context = { env, userHome, home: join(userHome, '.sandy'), log: real.log };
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
    const planned = await planLaunch(context, {
      workspace: locateWorkspace(context, await makeProject(context, name)),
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
    const supervisor = new Supervisor(context, planned, engine, await lockWorkspace(context, planned.plan.workspace));
    endings.push(() => supervisor.stop());
    await supervisor.start(signal);
    await supervisor.openPanes({ columns: 120, rows: 40 });
    await awaitPrompts(() => supervisor.describe(), signal);
    return { path: planned.plan.workspace.path, agent, supervisor };
  };

  try {
    writeFileSync(join(userHome, '.gitconfig'), '[user]\n\tname = sandy demo\n\temail = demo@example.com\n');
    for (const name of Object.keys(PROJECTS)) makeFolder(join(userHome, name));
    const [first, second] = [await prepare('shop', 'billing'), await prepare('billing', 'shop')];
    const { image } = first.planned.plan;
    // The real context, so that the image or install is there for the next demo and for real use.
    const engine = chosen === 'auto' ? await soonestEngine(real, image) : engineNamed(real, chosen);
    await engine.prepare(image, { effort: 'trust', signal });
    const opening = [open(engine, first), open(engine, second)] as const;
    // Both must have settled before the clean-up, also when one fails.
    await Promise.allSettled(opening);
    const [shop, billing] = await Promise.all(opening);
    return await play({ context, engine, key, shop, billing });
  } finally {
    await Promise.all(endings.map((end) => end()));
    removeTree(cacheDir(real.home), userHome.slice(cacheDir(real.home).length + 1), 'stopped');
  }
}

/** `.secrets` is never opened. */
function borrowedSettings({ home, env }: Context): Setting[] {
  const path = join(home, 'config');
  const fromEnv = BORROWED.map((name) => ({ name, text: env[name] ?? '', origin: 'the environment' }));
  return [...readConfigFiles([path]).settings, ...fromEnv].filter(({ name, text }) => BORROWED.includes(name) && text);
}

async function makeProject({ userHome, env }: Context, name: keyof typeof PROJECTS): Promise<string> {
  const cwd = join(userHome, name);
  for (const [file, content] of Object.entries(PROJECTS[name])) writeFileSync(join(cwd, file), content);
  for (const args of [
    ['init', '-q'],
    ['add', '-A'],
    ['commit', '-qm', 'Start'],
  ]) {
    const { status, stderr } = await run(['git', ...args], { cwd, env });
    if (status !== 0)
      throw new SandyError(`The demo needs git, and git ${args[0]} failed: ${stderr.trim()}`, 'Install git.');
  }
  makeFolder(join(cwd, '.git/hooks'));
  return cwd;
}
