import { existsSync, statfsSync } from 'node:fs';
import { dirname } from 'node:path';
import { AGENTS } from '../agents/index.ts';
import type { Agent } from '../agents/types.ts';
import { allEngines, localEngines, programsLeftOut, wantedEngine } from '../engines/index.ts';
import type { Engine, EngineCheck } from '../engines/types.ts';
import type { Context } from '../host/context.ts';
import { Log } from '../host/log.ts';
import { installCommand } from '../host/system-packages.ts';
import { GIGABYTE } from '../plan/limits.ts';
import type { SetupReport } from '../plan/setup.ts';
import type { Plan } from '../plan/types.ts';
import { errorMessage, SandyError } from '../shared/errors.ts';
import { findProgram } from '../shared/run.ts';
import { SETUP_KINDS } from '../shared/user-setup.ts';
import type { Located, Workspace } from '../workspace/identity.ts';
import { examineRuntime } from './doctor-runtime.ts';
import { planLaunch } from './planning/index.ts';

export type Check = EngineCheck;

const TOOLS = {
  git: 'sandy cannot read your git identity or remotes',
  gh: 'the sandbox cannot use your GitHub sign-in',
  tmux: 'the native engine cannot run',
};

/** Looks at this machine and changes nothing. */
export async function examine(context: Context, located: Located): Promise<Check[]> {
  const rehearsal = rehearse(context, located);
  const [local, planned, config, agents] = await Promise.all([
    Promise.all(localEngines(context).map(checkEngine)),
    rehearsal.catch(() => undefined),
    checkConfig(located.workspace, rehearsal),
    Promise.all(AGENTS.map((agent) => checkAgent(context, located, agent))),
  ]);
  const tools = Object.entries(TOOLS).map(([name, loss]) => checkTool(context, name, loss));
  const wanted = planned && wantedEngine(planned.plan);
  // A cluster is asked only where a launch would use it.
  const remote = allEngines(context).find(({ name, capabilities }) => name === wanted && !capabilities.sharedDisk);
  const engines = remote ? [...local, await checkEngine(remote)] : local;
  const chosen = wanted ?? engines.find(({ status }) => status === 'ok')?.name;
  return [
    checkNode(),
    checkChoice(engines, chosen),
    ...engines,
    ...((planned && (await remote?.examine?.(planned.plan))) ?? []),
    ...(planned && chosen ? [await examineRuntime(context, planned.plan, chosen)] : []),
    ...tools,
    ...(planned && chosen ? await checkPrograms(context, planned.plan, chosen) : []),
    ...agents.flat(),
    checkDisk(context),
    config,
  ];
}

function checkNode(): Check {
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
  const check = { name: 'node', detail: process.version };
  return major > 20 || (major === 20 && minor >= 19)
    ? { ...check, status: 'ok' }
    : { ...check, status: 'fail', fix: 'Install Node 20.19 or later.' };
}

async function checkEngine(engine: Engine): Promise<Check> {
  const failure = await engine.probe();
  if (failure) return { name: engine.name, status: 'warn', detail: failure.message, fix: failure.fix };
  const { summary, limits } = await engine.report();
  const inForce = Object.entries(limits).map(([limit, how]) => `${limit}: ${how}`);
  return { name: engine.name, status: 'ok', detail: `${summary}. Limits on ${inForce.join('; ')}` };
}

function checkChoice(engines: Check[], chosen: string | undefined): Check {
  const name = 'engine';
  const usable = engines.filter(({ status }) => status === 'ok').map((engine) => engine.name);
  if (!usable[0])
    return { name, status: 'fail', detail: 'none can run a sandbox', fix: 'Mend any one of the engines below.' };
  if (usable.some((one) => one === chosen)) return { name, status: 'ok', detail: `a launch here would use ${chosen}` };
  return {
    name,
    status: 'fail',
    detail: `a launch here needs ${chosen}, which cannot run a sandbox`,
    fix: `Mend it as below, or set SANDY_ENGINE=${usable[0]}.`,
  };
}

function checkTool(context: Context, name: string, loss: string): Check {
  const path = findProgram(name, context.env.PATH);
  if (path) return { name, status: 'ok', detail: path };
  const command = installCommand(context, [name]);
  return {
    name,
    status: 'warn',
    detail: `missing, so ${loss}`,
    fix: command ? `Run: ${command.shown}` : `Install ${name}.`,
  };
}

async function checkPrograms(context: Context, plan: Plan, engine: string): Promise<Check[]> {
  const name = 'programs';
  const leftOut = await programsLeftOut(engine, context, plan);
  if (!leftOut) return [];
  if (leftOut.length === 0) return [{ name, status: 'ok', detail: 'all on your PATH run inside' }];
  const lines = leftOut.map(({ reason, paths }) => `${reason}: ${paths.join(', ')}`);
  const detail = ['those on your PATH run inside, but these paths are left out', ...lines].join('\n');
  if (!leftOut.some(({ matters }) => matters)) return [{ name, status: 'ok', detail }];
  return [{ name, status: 'warn', detail, fix: 'If a program needs one, --mount FOLDER shows its folder as it is.' }];
}

/** Plans a launch as any other, so that the doctor and a launch cannot disagree. */
async function rehearse(
  context: Context,
  located: Located,
  agent?: string,
): Promise<{ plan: Plan; warnings: string[] }> {
  const warnings: string[] = [];
  const log = new Log(({ level, text }) => level === 'warning' && warnings.push(text));
  const request = { command: { kind: 'exec' as const, argv: [] }, agentArgs: [], newSession: false, daemon: false };
  const settings = agent ? [{ name: 'SANDY_AGENT', text: agent, origin: '--doctor' }] : [];
  const { plan } = await planLaunch(
    { ...context, log },
    { ...located, request, settings, rebuild: false, preview: true },
  );
  return { plan, warnings };
}

async function checkConfig(workspace: Workspace, rehearsal: Promise<{ warnings: string[] }>): Promise<Check> {
  const name = 'config';
  try {
    const { warnings } = await rehearsal;
    if (warnings.length === 0) return { name, status: 'ok', detail: `a launch in ${workspace.path} can be planned` };
    return { name, status: 'warn', detail: 'a launch here would warn', fix: warnings.join('\n') };
  } catch (error) {
    const fix = error instanceof SandyError ? error.fix : 'Make that file readable, or remove it.';
    return { name, status: 'fail', detail: errorMessage(error), fix };
  }
}

async function checkAgent(context: Context, located: Located, agent: Agent): Promise<Check[]> {
  // Where no plan can be made, the check of the config says why.
  const rehearsal = await rehearse(context, located, agent.name).catch(() => undefined);
  const signIn = rehearsal?.plan.signIns[agent.name];
  if (!signIn) return [];
  const name = `credentials:${agent.name}`;
  const setup = rehearsal.plan.setup?.[agent.name];
  return [
    signIn.source
      ? { name, status: 'ok', detail: signIn.source }
      : { name, status: 'warn', detail: 'none', fix: signIn.hint },
    ...(setup ? [checkSetup(agent, setup)] : []),
  ];
}

function checkSetup({ name, userSetup }: Agent, { goesIn, notes }: SetupReport): Check {
  const lines = SETUP_KINDS.flatMap((kind) => (goesIn[kind] ? [`${kind}: ${goesIn[kind].join(', ')}`] : []));
  const detail = [...(lines.length > 0 ? lines : ['nothing goes in']), `never: ${userSetup?.staysOnHost}`].join('\n');
  const check = { name: `setup:${name}`, detail };
  return notes.length > 0 ? { ...check, status: 'warn', fix: notes.join('\n') } : { ...check, status: 'ok' };
}

function checkDisk({ home }: Context): Check {
  let folder = home;
  while (!existsSync(folder)) folder = dirname(folder);
  const { bavail, bsize } = statfsSync(folder);
  const free = (bavail * bsize) / GIGABYTE;
  const check = { name: 'disk', detail: `${free.toFixed(1)} GB free for ${home}` };
  if (free >= 5) return { ...check, status: 'ok' };
  return {
    ...check,
    status: free < 0.1 ? 'fail' : 'warn',
    fix: 'Free some space; sandy --gc reclaims what sandy no longer needs.',
  };
}
