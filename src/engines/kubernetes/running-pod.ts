// A pod with an agent in it, for as long as one supervisor has it.
import type { Server } from 'node:net';
import type { Duplex } from 'node:stream';
import { connectTo } from '../../host/unix-socket.ts';
import type { Carrier } from '../../link/host-end.ts';
import type { ExpectedMount } from '../../link/protocol.ts';
import { splice } from '../../link/splice.ts';
import type { Plan } from '../../plan/types.ts';
import { asSandyError, type SandyError } from '../../shared/errors.ts';
import { deferred, within } from '../../shared/waiting.ts';
import type { ClusterRecord } from '../../store/schemas/cluster.ts';
import { linkSocketPath, listenForGuest } from '../link-socket.ts';
import type { RemoteFiles, RunningSandbox, StartOptions } from '../types.ts';
import type { OpenClaim } from './claim.ts';
import { endOfAgent } from './endings.ts';
import type { Kubectl } from './kubectl.ts';
import { MailCarrier } from './mail.ts';
import { ownedBy } from './records.ts';
import { endAgent, retrieveWork } from './retrieve.ts';
import { expectedMountsOf, type Layout } from './volumes.ts';

export interface PodParts extends Pick<StartOptions, 'warn'> {
  plan: Plan;
  kubectl: Kubectl;
  record: ClusterRecord;
  layout: Layout;
  claim: OpenClaim;
}

/** A guest that has crashed is back sooner than this. */
const LOOK_EVERY_MS = 1500;
const CONFIRM_MS = 30_000;

export class RunningPod implements RunningSandbox {
  readonly ended: RunningSandbox['ended'];
  /** Resolves when the guest first dials, which shows that its container has started. */
  readonly firstDial = deferred<true>();
  readonly mounts: ExpectedMount[];
  readonly files: RemoteFiles;
  readonly carrier: Carrier;
  private readonly parts: PodParts;
  private readonly mail: MailCarrier;
  /** With no cause, the guest has exited by itself. */
  private readonly agentEnded = deferred<{ cause?: SandyError }>();
  private hasAgentEnded = false;
  private hasGuest = false;
  private server: Server | undefined;
  private removal: Promise<void> | undefined;

  private constructor(parts: PodParts) {
    const { claim, layout, warn } = parts;
    const { connection } = claim;
    const told = new Set<string>();
    this.parts = parts;
    this.mounts = expectedMountsOf(layout);
    this.mail = new MailCarrier(claim, layout.copies, (error) => {
      const { message } = asSandyError(error);
      if (told.size < told.add(message).size) warn(`Mail could not be carried to or from the pod: ${message}`);
    });
    this.carrier = connection;
    this.files = {
      generation: claim.generation,
      async synchronise() {
        await connection.confirm(CONFIRM_MS);
        const warning = await claim.synchronise();
        if (warning) warn(warning);
      },
      deliverMail: () =>
        connection.isUp
          ? connection.patiently(this.mail.deliver())
          : Promise.reject(new Error('the link to the pod is down')),
    };
    void connection.lost.then((cause) => this.end(cause));
    connection.call('awaitEnd', {}).then(
      () => this.agentEnded.resolve({}),
      () => undefined,
    );
    this.ended = this.agentEnded.promise.then(({ cause }) => {
      this.hasAgentEnded = true;
      return { status: cause ? 1 : 0, said: cause?.message ?? 'its guest has exited', fix: cause?.fix };
    });
  }

  static async open(parts: PodParts, accept: (link: Duplex) => void): Promise<RunningPod> {
    const pod = new RunningPod(parts);
    await parts.claim.connection.patiently(pod.mail.deliver());
    pod.server = await listenForGuest(parts.plan, accept);
    pod.mail.start();
    void pod.carryLink();
    return pod;
  }

  /** The first cause counts. */
  end(cause: SandyError): void {
    this.agentEnded.resolve({ cause });
  }

  async causeOfEnd(): Promise<string | undefined> {
    if (this.hasGuest) return undefined;
    const { cause = await this.lookAtPod() } = (await within(4 * LOOK_EVERY_MS, this.agentEnded.promise)) ?? {};
    return cause && `${cause.message} ${cause.fix}`;
  }

  async ranOutOfMemory(): Promise<boolean> {
    return false;
  }

  cgroupCounts(): undefined {
    return undefined;
  }

  remount(): boolean {
    return false;
  }

  async cutNetwork(): Promise<void> {
    // A pod never has a real network.
  }

  remove(): Promise<void> {
    this.removal ??= this.fetchAndRemove();
    return this.removal;
  }

  /** Joins each connection of the guest's to the supervisor's own link socket. */
  private async carryLink(): Promise<void> {
    const { claim, plan } = this.parts;
    while (claim.connection.isOpen && !this.hasAgentEnded) {
      const stream = claim.connection.request('link');
      const closed = new Promise<false>((resolve) => stream.once('close', () => resolve(false)));
      const dialled = Promise.race([
        new Promise<true>((resolve) => stream.once('response', () => resolve(true))),
        closed,
      ]);
      // A container that was killed outright leaves no mark, so only the cluster can tell of its end.
      while ((await within(LOOK_EVERY_MS, Promise.race([dialled, this.ended]))) === undefined) {
        const cause = await this.lookAtPod();
        if (cause) this.end(cause);
      }
      const socket =
        !this.hasAgentEnded && (await dialled) && (await connectTo(linkSocketPath(plan)).catch(() => undefined));
      if (!socket) return;
      this.hasGuest = true;
      this.firstDial.resolve(true);
      // A link has no use for a half-close, and one that is left half open would hide the guest's exit.
      splice(
        socket,
        stream.once('end', () => stream.close()),
      );
      await closed;
      this.hasGuest = false;
    }
  }

  private lookAtPod(): Promise<SandyError | undefined> {
    const { kubectl, record } = this.parts;
    return kubectl.get('pods', record.pod).then(endOfAgent, () => undefined);
  }

  private async fetchAndRemove(): Promise<void> {
    const { claim, kubectl, record, plan } = this.parts;
    const { context } = kubectl;
    this.mail.stop();
    try {
      await endAgent(claim.connection, this.ended);
      const warning = await claim.fetchLast();
      if (warning) context.log.warn(warning);
    } catch (error) {
      context.log.step(`The pod gave no work: ${asSandyError(error).message}`);
    }
    await claim.close();
    this.server?.close();
    this.agentEnded.resolve({});
    const finishing = record.isAhead ? retrieveWork(context, ownedBy(plan)) : kubectl.remove('pods', record.pod);
    await finishing.catch((error) => {
      const { message, fix } = asSandyError(error);
      context.log.warn(
        record.isAhead ? `${message}\n${fix}` : `The pod could not be deleted, and will end by itself. ${message}`,
      );
    });
  }
}
