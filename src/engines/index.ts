import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Context } from '../host/context.ts';
import type { Plan } from '../plan/types.ts';
import { SandyError } from '../shared/errors.ts';
import { readRecord } from '../shared/files.ts';
import { PLATFORM } from '../shared/platform.ts';
import { updateSynced } from '../store/durable.ts';
import { workspaceId } from '../store/identity.ts';
import { IN_SANDBOX, sandboxDir } from '../store/layout.ts';
import { docker } from './container/docker.ts';
import { ContainerEngine } from './container/index.ts';
import { podman } from './container/podman.ts';
import { KubernetesEngine } from './kubernetes/index.ts';
import { NativeEngine } from './native/index.ts';
import type { Engine, LeftOut, RuntimeReport } from './types.ts';

export const UNKNOWN_ENGINE = 'unknown';

export function allEngines(context: Context): Engine[] {
  return [...localEngines(context), new KubernetesEngine(context)];
}

/** Those that `auto` tries, in its order. */
export function localEngines(context: Context): Engine[] {
  return [new ContainerEngine(docker, context), new ContainerEngine(podman, context), new NativeEngine(context)];
}

export function engineNamed(context: Context, name: string): Engine {
  const engine = allEngines(context).find((candidate) => candidate.name === name);
  if (engine) return engine;
  if (name === UNKNOWN_ENGINE) {
    throw new SandyError(
      'damaged_record',
      `The record of this sandbox's engine, ${IN_SANDBOX.engine}, is damaged or gone.`,
      'Launch once with SANDY_ENGINE set.',
    );
  }
  throw new SandyError(
    'engine_unavailable',
    `This sandbox last ran on "${name}", an engine that this sandy lacks.`,
    'Set SANDY_ENGINE to move it.',
  );
}

/** The operator's choice, else the sandbox's own engine, else the first that answers. */
export async function chooseEngine(context: Context, plan: Plan, { isBuildOnly = false } = {}): Promise<Engine> {
  const engine = await pick(context, plan);
  if (!isBuildOnly) await engine.checkPlan?.(plan);
  await checkRuntime(engine, plan);
  checkCapabilities(context, engine, plan);
  return engine;
}

/** Throws unless the engine has the plan's OCI runtime. `undefined` if the plan names none. */
export async function checkRuntime(engine: Engine, plan: Plan): Promise<RuntimeReport | undefined> {
  const { runtime } = plan;
  if (runtime === undefined) return undefined;
  if (engine.checkRuntime) return engine.checkRuntime({ ...plan, runtime });
  throw new SandyError(
    'unsupported',
    `SANDY_RUNTIME is ${runtime}, but this launch would use the ${engine.name} engine, which has no OCI runtimes.`,
    'Set SANDY_ENGINE to docker or podman, or unset SANDY_RUNTIME. sandy --doctor shows which engines work.',
  );
}

/** Throws if the engine cannot carry out the plan, and warns of what it will leave out. */
export function checkCapabilities({ log }: Context, { name, capabilities }: Engine, plan: Plan): void {
  const isLeftOut = {
    '.sandy/Dockerfile': plan.image.project && !capabilities.images,
    SANDY_SKILL_PACKS: plan.image.skillPacks.length > 0 && !capabilities.images,
    SANDY_GPU: plan.gpu && !capabilities.gpus,
  };
  for (const [feature] of Object.entries(isLeftOut).filter(([, leftOut]) => leftOut))
    log.warn(
      capabilities.images
        ? `The ${name} engine goes without ${feature}. Docker and Podman have it.`
        : `${feature} needs an image, so the ${name} engine goes without it. Docker and Podman have one.`,
    );
  if (plan.network.mode === 'off' && !capabilities.realNetwork) {
    throw new SandyError(
      'unsupported',
      `The ${name} engine gives no real network: that would be the ${capabilities.sharedDisk ? "host's own, with all its sockets" : "cluster's own"}.`,
      'Unset SANDY_EGRESS_NO_ISOLATION and allow what you need with SANDY_ALLOW_HOSTS, or use Docker or Podman.',
    );
  }
}

/** What a launch would leave out of the host's programs. `undefined` for an engine whose programs are an image's. */
export async function programsLeftOut(name: string, context: Context, plan: Plan): Promise<LeftOut[] | undefined> {
  const engine = allEngines(context).find((candidate) => candidate.name === name);
  return engine?.capabilities.hostPrograms ? engine.programsLeftOut(plan) : undefined;
}

async function pick(context: Context, plan: Plan): Promise<Engine> {
  // A new task starts on the engine of its workspace.
  const name = wantedEngine(plan) ?? recordedEngine(sandboxDir(plan.home, workspaceId(plan.sandbox)));
  return name ? engineNamed(context, name) : firstThatAnswers(context);
}

/** `undefined` when any that answers will do. */
export function wantedEngine({ engine, sandboxDir }: Pick<Plan, 'engine' | 'sandboxDir'>): string | undefined {
  return engine === 'auto' ? recordedEngine(sandboxDir) : engine;
}

export class NoEngineError extends SandyError {
  /** Installing these would make an engine work. */
  missingPrograms: string[] = [];
}

export async function firstThatAnswers(context: Context): Promise<Engine> {
  const failures: SandyError[] = [];
  for (const engine of localEngines(context)) {
    const failure = await engine.probe();
    if (!failure) return engine;
    failures.push(failure);
  }
  const lines = failures.map(({ message, fix }) => `- ${message}\n  ${fix}`);
  const error = new NoEngineError(
    'engine_unavailable',
    'No engine can run a sandbox here. Any one of these will do:',
    lines.join('\n'),
  );
  if (PLATFORM.runsLinuxPrograms) error.missingPrograms = (await import('./native/probe.ts')).missingPrograms(context);
  throw error;
}

/** A sandbox that only the bash sandy has launched has no record, and is Docker's. */
export function recordedEngine(sandboxDir: string): string | undefined {
  const recorded = readRecord(`${sandboxDir}/${IN_SANDBOX.engine}`)?.trim();
  if (recorded && /^[a-z]+$/.test(recorded)) return recorded;
  if (recorded !== undefined || existsSync(join(sandboxDir, IN_SANDBOX.lastImage))) return UNKNOWN_ENGINE;
  return existsSync(join(sandboxDir, IN_SANDBOX.lastVersion)) ? docker.program : undefined;
}

export function recordEngine(context: Context, sandboxDir: string, engine: Engine): void {
  const { log } = context;
  const before = recordedEngine(sandboxDir);
  updateSynced(join(sandboxDir, IN_SANDBOX.engine), `${engine.name}\n`, 0o644);
  if (before && ![engine.name, UNKNOWN_ENGINE].includes(before))
    log.info(`SANDY_ENGINE moves this sandbox from ${before} to ${engine.name}.${staying(context, before, engine)}`);
}

function staying(context: Context, from: string, to: Engine): string {
  const isApart = ({ name, capabilities }: Engine): boolean =>
    [from, to.name].includes(name) && !capabilities.sharedDisk;
  return allEngines(context).some(isApart)
    ? ' Its files come along. Its conversations and packages stay where they are.'
    : '';
}
