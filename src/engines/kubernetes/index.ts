import type { Duplex } from 'node:stream';
import type { Context } from '../../host/context.ts';
import type { ImagePlan } from '../../images/types.ts';
import type { Plan, RunPlace } from '../../plan/types.ts';
import { asSandyError, SandyError } from '../../shared/errors.ts';
import type {
  Engine,
  EngineCapabilities,
  EngineCheck,
  EngineReport,
  Garbage,
  InUse,
  LeftOut,
  Preparation,
  PrepareOptions,
  RunningSandbox,
  RuntimeReport,
  StartOptions,
} from '../types.ts';
import { ownedBy, readClusterRecord } from './records.ts';

const CAPABILITIES: EngineCapabilities = {
  images: true,
  hostPrograms: false,
  gpus: false,
  realNetwork: false,
  liveRemount: false,
  outlivesSupervisor: true,
  sharedDisk: false,
};

const images = () => import('./image.ts');
const launches = () => import('./launch.ts');
const retrievals = () => import('./retrieve.ts');

/** Runs a task in a pod. Every launch makes one of these, so it loads the rest only on use. */
export class KubernetesEngine implements Engine {
  readonly name = 'kubernetes';
  readonly capabilities = CAPABILITIES;
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
  }

  /** Which cluster is meant depends on the plan, so only `examine` and a launch ask one. */
  async probe(): Promise<SandyError | undefined> {
    return (await import('./kubectl.ts')).kubectlMissing(this.context);
  }

  async report(): Promise<EngineReport> {
    const limits = { cpus: "the pod's limit", memory: "the pod's limit", processes: "the node's podPidsLimit" };
    return { summary: 'for tasks, through kubectl', limits };
  }

  async checkPlan(plan: Plan): Promise<void> {
    return (await import('./preconditions.ts')).requireFitForCluster(this.context, plan);
  }

  /** The runtime class chooses the runtime. The guest then checks its kernel against the name, as on any engine. */
  async checkRuntime({ runtime, cluster }: Plan & { runtime: string }): Promise<RuntimeReport> {
    if (cluster?.runtimeClass)
      return { summary: `each launch checks that the runtime class ${cluster.runtimeClass} gives ${runtime}` };
    throw new SandyError(
      'invalid_setting',
      `SANDY_RUNTIME is ${runtime}, and a pod gets its runtime from a runtime class.`,
      `Set SANDY_KUBERNETES_RUNTIME_CLASS to one that has ${runtime}, or unset SANDY_RUNTIME.`,
    );
  }

  async examine(plan: Plan): Promise<EngineCheck[]> {
    return (await import('./doctor.ts')).examineCluster(this.context, plan);
  }

  async programsLeftOut(): Promise<LeftOut[]> {
    return [];
  }

  async workToPrepare(image: ImagePlan): Promise<Preparation> {
    return (await images()).knownImage(this.context, image) ? 'nothing' : 'build';
  }

  async prepare(image: ImagePlan, options: PrepareOptions): Promise<void> {
    await (await images()).provideImage(this.context, image, options);
  }

  async start(plan: Plan, accept: (link: Duplex) => void, options: StartOptions): Promise<RunningSandbox> {
    const image = await (await images()).provideImage(this.context, plan.image, {
      effort: 'trust',
      signal: options.signal,
    });
    return (await launches()).launchPod(this.context, image, { ...options, plan, accept });
  }

  async isRunning(plan: Plan): Promise<boolean> {
    return (await retrievals()).hasLiveAgent(this.context, ownedBy(plan));
  }

  async adopt(plan: Plan, accept: (link: Duplex) => void, options: StartOptions): Promise<RunningSandbox> {
    return (await launches()).adoptPod(this.context, { ...options, plan, accept });
  }

  async isStale(running: Plan, wanted: Plan): Promise<boolean> {
    const current = (await images()).knownImage(this.context, wanted.image);
    return current !== undefined && current !== readClusterRecord(ownedBy(running))?.image;
  }

  async garbage(needs: InUse): Promise<Garbage[]> {
    return (await import('./upkeep.ts')).findGarbage(this.context, needs);
  }

  /** A failure costs nothing: the task's record says that its claim is ahead, and the next command tries again. */
  async recover(run: RunPlace): Promise<void> {
    const { retrieveWork } = await retrievals();
    await retrieveWork(this.context, ownedBy(run)).catch((error) => {
      const { message, fix } = asSandyError(error);
      this.context.log.warn(`${message}\n${fix}`);
    });
  }

  endedAt(): undefined {
    return undefined;
  }
}
