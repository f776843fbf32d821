import { existsSync } from 'node:fs';
import type { Duplex } from 'node:stream';
import type { Context } from '../../host/context.ts';
import { finalTag, imageLayers, type Layer } from '../../images/layers.ts';
import type { ImagePlan } from '../../images/types.ts';
import { notePackVersions } from '../../images/versions.ts';
import type { EnginePlan, Plan, RunPlace } from '../../plan/types.ts';
import { SandyError } from '../../shared/errors.ts';
import { LINK_DIR } from '../../shared/layout.ts';
import type { Mount } from '../../shared/mounts.ts';
import { runtimeKind } from '../../shared/oci-runtime.ts';
import { findProgram } from '../../shared/run.ts';
import { guestsDir } from '../../store/layout.ts';
import { linkMount } from '../link-socket.ts';
import { prepareMounts } from '../mount-sources.ts';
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
  RuntimeReport,
} from '../types.ts';
import { Client } from './client.ts';
import { hasGuestCache, makeGuestCache } from './guest-cache.ts';
import { writeSeccompProfile } from './gvisor.ts';
import { withHomeAliases } from './home-aliases.ts';
import { imageId } from './inspect.ts';
import { describeOciRuntime, droppedLimits, findOciRuntime, reachesHostSockets } from './oci-runtime.ts';
import { closeNetwork, openNetwork } from './open-network.ts';
import { containerName, HOME_LABEL, homeLabel, runArguments } from './run-arguments.ts';
import { awaitLastRemoval, inspectOwn, removeContainer, superviseContainer } from './running-container.ts';
import type { ContainerRuntime, EngineInfo, OciRuntime } from './runtime.ts';

interface ProbeResult {
  info: EngineInfo;
  images: string[];
}

const CAPABILITIES: EngineCapabilities = {
  images: true,
  hostPrograms: false,
  gpus: true,
  realNetwork: true,
  liveRemount: false,
  outlivesSupervisor: true,
  sharedDisk: true,
};

/** Docker or Podman. */
export class ContainerEngine implements Engine {
  readonly name: string;
  readonly capabilities = CAPABILITIES;
  private readonly runtime: ContainerRuntime;
  private readonly client: Client;
  private known: ProbeResult | undefined;
  private ociRuntime: OciRuntime | undefined;

  constructor(runtime: ContainerRuntime, context: Context) {
    this.name = runtime.program;
    this.runtime = runtime;
    this.client = new Client(runtime.program, context);
  }

  async probe(): Promise<SandyError | undefined> {
    const { program, title, startHint } = this.runtime;
    if (!findProgram(program, this.client.context.env.PATH)) {
      return new SandyError('engine_unavailable', `${title} is not installed or not in PATH.`, `Install ${title}.`);
    }
    const info = await this.runtime.probe(this.client);
    if (info instanceof SandyError) return info;
    if (typeof info === 'string') {
      return new SandyError(
        'engine_unavailable',
        `${title} is installed but the daemon isn't responding: ${info.split('\n')[0]}`,
        startHint,
      );
    }
    this.known = { info, images: [] };
    return undefined;
  }

  async report(): Promise<EngineReport> {
    const { rootless, sharesKernel, enforces } = await this.info();
    const how = (enforced: boolean): string => (enforced ? 'cgroup' : 'none');
    return {
      summary: `${rootless ? 'rootless' : 'rootful'}, with the link over ${sharesKernel ? 'a socket' : 'stdio'}`,
      limits: { cpus: how(enforces.cpus), memory: how(enforces.memory), processes: how(enforces.processes) },
    };
  }

  async checkRuntime(plan: EnginePlan & { runtime: string }): Promise<RuntimeReport> {
    this.ociRuntime = await findOciRuntime(this.runtime, this.client, await this.info(), plan);
    return describeOciRuntime(this.runtime, this.ociRuntime);
  }

  async programsLeftOut(): Promise<LeftOut[]> {
    return [];
  }

  async workToPrepare(image: ImagePlan): Promise<Preparation> {
    return (await imageId(this.client, finalTag(image))) ? 'nothing' : 'build';
  }

  async startIfPrepared(plan: EnginePlan, accept: (link: Duplex) => void): Promise<RunningSandbox | undefined> {
    return this.isPrepared(plan.image) ? this.start(plan, accept) : undefined;
  }

  async prepare(image: ImagePlan, options: PrepareOptions): Promise<void> {
    if (options.effort === 'trust' && !this.known && this.isPrepared(image)) return;
    const { context } = this.client;
    const layers = imageLayers(image);
    const { tag } = layers.at(-1) as Layer;
    const before = this.cachedProbe();
    const info = await this.info();
    const { buildImages, BuildError, runOnce } = await import('./build.ts');
    const isNew = await buildImages(this.client, image, layers, options).catch(async (error) => {
      if (!(error instanceof BuildError)) throw error;
      const advice = await (await import('../alternatives.ts')).adviseAnotherEngine(context, this.name, image);
      throw new SandyError('build_failed', error.message, [error.fix, ...advice].join('\n'));
    });
    const slowFlags = this.runtime.slowFirstRun?.(info);
    if (slowFlags) await runOnce(this.client, tag, slowFlags, options.signal);
    // A home that has launched before may have an image that outlived an upgrade, whose guest is new.
    if (isNew || (existsSync(guestsDir(context.home)) && !hasGuestCache(context.home, tag)))
      await makeGuestCache(this.client, tag, options.signal);
    notePackVersions(context.home, image, options.effort === 'rebuild');
    const images = [tag, ...(before?.images ?? []).filter((other) => other !== tag)].slice(0, 100);
    cacheProbe(context, this.name, this.runtime.endpoint(context), { info, images });
  }

  async start(plan: EnginePlan, accept: (link: Duplex) => void): Promise<RunningSandbox> {
    const info = await this.info();
    if (plan.gpu && !info.offersGpus) {
      this.client.context.log.warn(
        `SANDY_GPU is set, but ${this.runtime.title} offers no GPU. Install the NVIDIA Container Toolkit.`,
      );
    }
    const { runtime } = plan;
    // A background supervisor has an engine of its own, which has not looked yet.
    if (runtime !== undefined && this.ociRuntime?.name !== runtime) await this.checkRuntime({ ...plan, runtime });
    const ociRuntime = runtime === undefined ? undefined : this.ociRuntime;
    const dropped = ociRuntime && info.enforces.memory && droppedLimits(ociRuntime);
    if (dropped) this.client.context.log.warn(dropped);
    const overStdio = usesStdio(plan, info, ociRuntime);
    const link: Mount = overStdio
      ? { kind: 'tmpfs', role: 'scratch', target: LINK_DIR, sizeBytes: 1 << 16 }
      : linkMount(plan);
    const container = {
      plan,
      image: finalTag(plan.image),
      mounts: withHomeAliases(plan, prepareMounts(plan, [...plan.mounts, link])),
      network: plan.network.mode === 'off' ? await openNetwork(this.client, plan, info) : undefined,
      ociRuntime,
    };
    if (runtimeKind(runtime) === 'gvisor') writeSeccompProfile(plan);
    await awaitLastRemoval(plan);
    const watcher = runArguments(this.runtime, info, container);
    return superviseContainer(this.runtime, this.client, plan, { accept, watcher, overStdio });
  }

  async isRunning(plan: Plan): Promise<boolean> {
    await this.info();
    const found = await inspectOwn(this.client, plan);
    return found?.running === true && found.labels[HOME_LABEL] === homeLabel(plan.home);
  }

  async adopt(plan: Plan, accept: (link: Duplex) => void): Promise<RunningSandbox> {
    // A runtime's flags may have changed since the start, so the container's own mounts tell which link it has.
    const overStdio =
      plan.runtime === undefined
        ? usesStdio(plan, await this.info())
        : !(await inspectOwn(this.client, plan))?.mountSources.includes(linkMount(plan).source);
    const watcher = ['wait', containerName(plan.sandbox.id)];
    return superviseContainer(this.runtime, this.client, plan, { accept, watcher, overStdio });
  }

  async isStale(running: Plan, wanted: Plan): Promise<boolean> {
    const current = await imageId(this.client, finalTag(wanted.image));
    return current !== undefined && current !== (await inspectOwn(this.client, running))?.imageId;
  }

  async garbage(needs: InUse): Promise<Garbage[]> {
    return (await import('./garbage.ts')).findGarbage(this.client, this.runtime, needs);
  }

  endedAt(): undefined {
    return undefined;
  }

  async recover(plan: Plan | RunPlace): Promise<void> {
    this.known = undefined;
    await this.info();
    const found = await inspectOwn(this.client, plan);
    const name = containerName(plan.sandbox.id);
    // A running container with no home label is a bash sandy's, which may live under another SANDY_HOME.
    if (
      found &&
      found.labels[HOME_LABEL] !== homeLabel(plan.home) &&
      (found.running || !found.labels['sandy.managed'])
    ) {
      throw new SandyError(
        'sandbox_busy',
        `The container ${name} belongs to another sandy or another SANDY_HOME.`,
        `End that session, or remove it with: ${this.name} rm -f ${name}`,
      );
    }
    if (found) await removeContainer(this.runtime, this.client, plan);
    if ('network' in plan && plan.network.mode === 'off') await closeNetwork(this.client, plan);
  }

  /** Goes by the probe cache, and takes the engine's description from it too. */
  private isPrepared(image: ImagePlan): boolean {
    const before = this.cachedProbe();
    if (!before?.images.includes(finalTag(image))) return false;
    this.known ??= before;
    return true;
  }

  private cachedProbe(): ProbeResult | undefined {
    const { context } = this.client;
    return cachedProbe<ProbeResult>(context, this.name, this.runtime.endpoint(context));
  }

  private async info(): Promise<EngineInfo> {
    const failure = this.known ? undefined : await this.probe();
    if (failure) throw unavailable(this, failure);
    return (this.known as ProbeResult).info;
  }
}

function usesStdio({ link }: EnginePlan, info: EngineInfo, ociRuntime?: OciRuntime): boolean {
  if (link !== 'auto') return link === 'stdio';
  return !info.sharesKernel || (ociRuntime !== undefined && !reachesHostSockets(ociRuntime));
}
