import type { Duplex } from 'node:stream';
import type { Context } from '../../host/context.ts';
import type { ImagePlan } from '../../images/types.ts';
import type { Plan, RunPlace } from '../../plan/types.ts';
import { asSandyError, type SandyError } from '../../shared/errors.ts';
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
  StartOptions,
} from '../types.ts';
import { endOfAgent } from './endings.ts';
import { knownImage, provideImage } from './image.ts';
import { Kubectl, kubectlMissing } from './kubectl.ts';
import { adoptPod, launchPod } from './launch.ts';
import { requireFitForCluster } from './preconditions.ts';
import { ownedBy, readClusterRecord } from './records.ts';
import { LATE_FETCH_MS, retrieveWork } from './retrieve.ts';
import { findGarbage } from './upkeep.ts';

const CAPABILITIES: EngineCapabilities = {
  images: true,
  hostPrograms: false,
  gpus: false,
  realNetwork: false,
  liveRemount: false,
  outlivesSupervisor: true,
  sharedDisk: false,
};

/** Runs a task in a pod. docs/kubernetes.md has the design. */
export class KubernetesEngine implements Engine {
  readonly name = 'kubernetes';
  readonly capabilities = CAPABILITIES;
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
  }

  /** Which cluster is meant depends on the plan, so only `examine` and a launch ask one. */
  async probe(): Promise<SandyError | undefined> {
    return kubectlMissing(this.context);
  }

  async report(): Promise<EngineReport> {
    const limits = { cpus: "the pod's limit", memory: "the pod's limit", processes: "the node's podPidsLimit" };
    return { summary: 'for tasks, through kubectl', limits };
  }

  checkPlan(plan: Plan): Promise<void> {
    return requireFitForCluster(this.context, plan);
  }

  async examine(plan: Plan): Promise<EngineCheck[]> {
    return (await import('./doctor.ts')).examineCluster(this.context, plan);
  }

  async programsLeftOut(): Promise<LeftOut[]> {
    return [];
  }

  async workToPrepare(image: ImagePlan): Promise<Preparation> {
    return knownImage(this.context, image) ? 'nothing' : 'build';
  }

  async prepare(image: ImagePlan, options: PrepareOptions): Promise<void> {
    await provideImage(this.context, image, options);
  }

  async start(plan: Plan, accept: (link: Duplex) => void, options: StartOptions): Promise<RunningSandbox> {
    const image = await provideImage(this.context, plan.image, { effort: 'trust', signal: options.signal });
    return launchPod(this.context, image, { ...options, plan, accept });
  }

  async isRunning(plan: Plan): Promise<boolean> {
    const record = readClusterRecord(ownedBy(plan));
    return (
      record?.isAhead === true && !endOfAgent(await new Kubectl(this.context, record.place).get('pods', record.pod))
    );
  }

  adopt(plan: Plan, accept: (link: Duplex) => void, options: StartOptions): Promise<RunningSandbox> {
    return adoptPod(this.context, { ...options, plan, accept });
  }

  async isStale(running: Plan, wanted: Plan): Promise<boolean> {
    const current = knownImage(this.context, wanted.image);
    return current !== undefined && current !== readClusterRecord(ownedBy(running))?.image;
  }

  garbage(needs: InUse): Promise<Garbage[]> {
    return findGarbage(this.context, needs);
  }

  /** A failure costs nothing: the task's record says that its claim is ahead, and the next command tries again. */
  async recover(run: RunPlace): Promise<void> {
    await retrieveWork(this.context, ownedBy(run), { startTimeoutMs: LATE_FETCH_MS }).catch((error) => {
      const { message, fix } = asSandyError(error);
      this.context.log.warn(`${message}\n${fix}`);
    });
  }

  endedAt(): undefined {
    return undefined;
  }
}
