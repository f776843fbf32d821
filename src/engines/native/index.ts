import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { Context } from '../../host/context.ts';
import type { ImagePlan } from '../../images/types.ts';
import type { EnginePlan, Plan, RunPlace } from '../../plan/types.ts';
import { SandyError } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { findProgram } from '../../shared/run.ts';
import { IN_RUN } from '../../store/layout.ts';
import { cachedProbe, cacheProbe, unavailable } from '../probing.ts';
import type {
  Engine,
  EngineCapabilities,
  EngineReport,
  Garbage,
  InUse,
  LeftOut,
  Preparation,
  PrepareOptions,
  RunningSandbox,
} from '../types.ts';
import type { Bubblewrap } from './bubblewrap.ts';
import { agentMounts, installAgents, installsInUse, isInstalled, oldInstalls } from './installs.ts';
import { describeLimits, findParents, removeCgroups } from './limits.ts';
import { cgroupRecord, startSandbox } from './start.ts';

const CAPABILITIES: EngineCapabilities = {
  images: false,
  hostPrograms: true,
  gpus: false,
  realNetwork: false,
  liveRemount: true,
  outlivesSupervisor: false,
  sharedDisk: true,
};

/** bubblewrap: no daemon, no root and no image. A sandbox dies with its supervisor. */
export class NativeEngine implements Engine {
  readonly name = 'native';
  readonly capabilities = CAPABILITIES;
  private readonly context: Context;
  private known: Bubblewrap | undefined;
  /** A start has failed. A security module may have kept `mount` out, so the next leaves every mount to bubblewrap. */
  private hasFailed = false;

  constructor(context: Context) {
    this.context = context;
  }

  async probe(): Promise<SandyError | undefined> {
    const result = await (await import('./probe.ts')).probeBubblewrap(this.context);
    if (result instanceof SandyError) return result;
    this.known = result;
    return undefined;
  }

  async report(): Promise<EngineReport> {
    return {
      summary: `user namespaces work, with ${(await this.bubblewrap()).path}`,
      limits: describeLimits(findParents()),
    };
  }

  async programsLeftOut(plan: Plan): Promise<LeftOut[]> {
    return (await import('./left-out.ts')).leftOut(this.context, plan);
  }

  async workToPrepare({ agents }: ImagePlan): Promise<Preparation> {
    return agents.every((agent) => isInstalled(this.context.home, agent)) ? 'nothing' : 'install';
  }

  async startIfPrepared(plan: EnginePlan, accept: (link: Duplex) => void): Promise<RunningSandbox | undefined> {
    this.known ??= cachedProbe<Bubblewrap>(this.context, this.name, this.probeKey());
    return this.known && (await this.workToPrepare(plan.image)) === 'nothing' ? this.start(plan, accept) : undefined;
  }

  async prepare(image: ImagePlan, options: PrepareOptions): Promise<void> {
    const key = this.probeKey();
    const before = options.effort === 'trust' ? cachedProbe<Bubblewrap>(this.context, this.name, key) : undefined;
    this.known ??= before;
    if (!before) cacheProbe(this.context, this.name, key, await this.bubblewrap());
    await installAgents(this.context, image, options);
  }

  async start(plan: EnginePlan, accept: (link: Duplex) => void): Promise<RunningSandbox> {
    const bubblewrap = await this.bubblewrap();
    return startSandbox(this.context, plan, accept, { bubblewrap, mountsLate: !this.hasFailed });
  }

  async isRunning(): Promise<boolean> {
    return false;
  }

  adopt(): Promise<RunningSandbox> {
    return Promise.reject(new Error('a native sandbox never outlives its supervisor'));
  }

  async isStale(running: Plan, wanted: Plan): Promise<boolean> {
    const inUse = installsInUse(running.runDir);
    return agentMounts(this.context.home, wanted.image).some(({ source }) => !inUse.includes(source));
  }

  async garbage(needs: InUse): Promise<Garbage[]> {
    return oldInstalls(this.context.home, needs);
  }

  endedAt({ runDir }: RunPlace): number | undefined {
    const path = join(runDir, IN_RUN.sandboxEnded);
    return readText(path) === 'ended\n' ? statSync(path).mtimeMs : undefined;
  }

  async recover(plan: RunPlace): Promise<void> {
    await removeCgroups(readText(cgroupRecord(plan))?.split('\0').filter(Boolean) ?? []);
    this.known = undefined;
    this.hasFailed = true;
    await this.bubblewrap();
  }

  private probeKey(): unknown {
    const path = findProgram('bwrap', this.context.env.PATH);
    return [path, path && statSync(path).mtimeMs];
  }

  private async bubblewrap(): Promise<Bubblewrap> {
    const failure = this.known ? undefined : await this.probe();
    if (failure) throw unavailable(this, failure);
    return this.known as Bubblewrap;
  }
}
