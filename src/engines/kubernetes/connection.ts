// The host's connection to a pod's sidecar. It runs over `kubectl exec`, and comes back by itself when that dies.
import { randomUUID } from 'node:crypto';
import { type ClientHttp2Session, type ClientHttp2Stream, connect, type OutgoingHttpHeaders } from 'node:http2';
import { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Log } from '../../host/log.ts';
import { jsonOf, sendJson } from '../../link/bodies.ts';
import { type Carrier, LinkDown } from '../../link/host-end.ts';
import { CONNECTION_WINDOW_BYTES } from '../../link/protocol.ts';
import { ResumableStream } from '../../link/resumable.ts';
import {
  type Hello,
  SIDECAR_WINDOW_BYTES,
  type SidecarCall,
  type SidecarReply,
  type SidecarRequest,
} from '../../link/sidecar.ts';
import { asSandyError, SandyError } from '../../shared/errors.ts';
import type { JsonObject } from '../../shared/json.ts';
import { finished, signalGroup } from '../../shared/run.ts';
import { deferred, within } from '../../shared/waiting.ts';
import { endOfPod } from './endings.ts';
import type { Kubectl } from './kubectl.ts';
import { hasLostNode } from './objects.ts';
import { explainRefusal } from './refusals.ts';
import { guestArchive, podCommand } from './scripts.ts';

/** The sidecar shares volumes with the agent, so every field of a reply needs checking. */
type Claimed<Name extends SidecarCall> = { [Field in keyof SidecarReply<Name>]?: unknown };

export interface ConnectionOptions {
  orphanMs: number;
  /** For a pod that is still starting: resolves once the cluster says that it runs. */
  started?: Promise<unknown>;
  /** Hears of an outage that outlasts the first try to reconnect, and of its end. */
  tell?(text: string): void;
}

const FIRST_REDIAL_MS = 100;
const SLOWEST_REDIAL_MS = 5000;
const TRIES_AT_FIRST = 3;
/** A kubelet reports a start up to a second late, so these pauses each end in a try that may come too soon. */
const EARLY_TRIES_MS = [450, 50, 150];
/** A request gives up once there has been no connection for this long. */
const PATIENCE_MS = 15_000;
/** The agent decides how much there is to list and to fetch, so that has an end too. */
const LONGEST_WORK_MS = 30 * 60_000;

export class SidecarConnection implements Carrier {
  /** Resolves, with the cause, when the pod has ended. */
  readonly lost: Promise<SandyError>;
  private readonly kubectl: Kubectl;
  private readonly pod: string;
  private readonly options: ConnectionOptions;
  private readonly stream = new ResumableStream().on('error', () => undefined);
  private readonly session: ClientHttp2Session;
  private readonly closing = new AbortController();
  private hasConnected = false;
  private ping: Promise<boolean> | undefined;
  private downAt = 0;
  private ending: SandyError | undefined;
  /** Why the last try to connect failed. */
  private outage: SandyError | undefined;

  private constructor(kubectl: Kubectl, pod: string, options: ConnectionOptions) {
    this.kubectl = kubectl;
    this.pod = pod;
    this.options = options;
    const settings = { initialWindowSize: SIDECAR_WINDOW_BYTES, enablePush: false };
    this.session = connect('http://sidecar', { createConnection: () => this.stream, settings, maxSessionMemory: 64 })
      .on('error', () => this.stream.destroy())
      .once('connect', (session) => session.destroyed || session.setLocalWindowSize(CONNECTION_WINDOW_BYTES));
    this.stream.on('resumed', () => {
      const isBack = this.outage && this.hasConnected;
      this.hasConnected = true;
      this.outage = undefined;
      if (isBack) options.tell?.('The link to the pod is back.');
    });
    const lost = deferred<SandyError>();
    this.lost = lost.promise;
    void this.keepConnected().then((ending) => {
      this.ending = ending;
      this.close();
      if (ending) lost.resolve(ending);
    });
  }

  static async open(kubectl: Kubectl, pod: string, options: ConnectionOptions): Promise<SidecarConnection> {
    const connection = new SidecarConnection(kubectl, pod, options);
    const resumed = new Promise<void>((resolve) => connection.stream.once('resumed', resolve));
    const failure = await Promise.race([resumed, connection.lost]);
    if (failure) throw failure;
    return connection;
  }

  get log(): Log {
    return this.kubectl.context.log;
  }

  get isUp(): boolean {
    return this.stream.isConnected && this.isOpen;
  }

  get isOpen(): boolean {
    return !this.session.destroyed;
  }

  isDown(): boolean {
    return this.outage !== undefined;
  }

  async confirm(timeoutMs: number): Promise<void> {
    if (this.isOpen && !this.outage) {
      this.ping ??= new Promise<boolean>((resolve) => this.session.ping((error) => resolve(!error))).finally(() => {
        this.ping = undefined;
      });
      if (await within(timeoutMs, this.ping)) return;
    }
    const { message = 'It gives no answer.', fix = 'Try again in a minute.' } = this.ending ?? this.outage ?? {};
    throw new LinkDown('engine_unavailable', `The link to the pod is down, so nothing was sent. ${message}`, fix);
  }

  request(name: string, headers: OutgoingHttpHeaders = {}): ClientHttp2Stream {
    const stream = this.session.request({ ':method': 'POST', ':path': `/${name}`, ...headers }, { endStream: false });
    return stream.on('error', () => stream.destroy());
  }

  /** It waits through any outage. */
  async call<Name extends SidecarCall>(name: Name, request: SidecarRequest<Name>): Promise<Claimed<Name>> {
    const stream = this.request(name);
    await sendJson(stream, request);
    return (await replyOn(stream)) as Claimed<Name>;
  }

  /** Gives up on `work` when the link stays down, though the work goes on if the link returns. */
  async patiently<T>(work: Promise<T>): Promise<T> {
    const settled = work.then(
      (value) => ({ value }),
      (error) => ({ error }),
    );
    const deadline = performance.now() + LONGEST_WORK_MS;
    do {
      if (performance.now() > deadline)
        throw new SandyError(
          'timeout',
          "The pod's files took too long to carry.",
          'Try again, which goes on from there.',
        );
      const outcome = await within(250, settled);
      if (outcome && 'value' in outcome) return outcome.value;
      if (outcome) throw this.ending ?? outcome.error;
    } while (this.isUp || performance.now() - this.downAt < PATIENCE_MS);
    throw this.outage ?? new SandyError('timeout', 'The link to the pod is down.', 'Try again when it is back.');
  }

  close(): void {
    this.closing.abort();
    this.session.destroy();
    this.stream.destroy();
  }

  /** Gives the reason for which it has given up, or nothing after `close`. */
  private async keepConnected(): Promise<SandyError | undefined> {
    const hello: Hello = { session: randomUUID(), orphanMs: this.options.orphanMs };
    const early = this.options.started ? [...EARLY_TRIES_MS] : [];
    const started = Promise.resolve(this.options.started).then(() => true, asSandyError);
    for (let failures = 0; ; ) {
      const pauseMs = early.shift();
      const start = this.hasConnected || (await (pauseMs === undefined ? started : within(pauseMs, started)));
      if (start instanceof SandyError) return start;
      const { wasUp, said } = await this.connectOnce(hello);
      if (this.closing.signal.aborted) return undefined;
      if (!start && !wasUp) continue;
      if (this.stream.destroyed)
        return new SandyError('sandbox_ended', 'The link to the pod has failed.', 'Launch the task again.');
      failures = wasUp ? 0 : failures + 1;
      const { ending, outage, isCertain = failures > 0 } = await this.diagnose(said);
      if (ending) return ending;
      if (!this.hasConnected && (failures >= TRIES_AT_FIRST || outage.code === 'permission_denied')) return outage;
      const isNews = this.hasConnected && isCertain && outage.fix !== this.outage?.fix && this.isOpen;
      if (isCertain) this.outage = outage;
      if (isNews)
        this.options.tell?.(`The link to the pod is down, and sandy keeps trying. ${outage.message}\n${outage.fix}`);
      const delayMs = Math.min(FIRST_REDIAL_MS * 2 ** failures, SLOWEST_REDIAL_MS);
      await sleep(delayMs, undefined, { signal: this.closing.signal }).catch(() => undefined);
      if (this.closing.signal.aborted) return undefined;
    }
  }

  private async connectOnce(hello: Hello): Promise<{ wasUp: boolean; said: string }> {
    const archive = this.hasConnected ? Buffer.alloc(0) : guestArchive();
    const child = this.kubectl.execInSidecar(this.pod, podCommand('join', String(archive.length)));
    const exited = finished({ once: child.once.bind(child), stderr: child.stderr }, 2000);
    const pipes = Duplex.from({ readable: child.stdout, writable: child.stdin });
    pipes.write(Buffer.concat([archive, Buffer.from(`${JSON.stringify(hello)}\n`)]));
    let wasUp = false;
    const noteUp = (): void => {
      wasUp = true;
    };
    this.stream.once('resumed', noteUp);
    await this.stream.carryOver(pipes);
    this.stream.off('resumed', noteUp);
    if (wasUp) this.downAt = performance.now();
    // A kubectl that has failed may not have said why yet.
    if (!wasUp && this.isOpen) await within(1000, exited);
    signalGroup(child.pid, 'SIGKILL');
    return { wasUp, said: (await exited).stderr };
  }

  /** `isCertain`: a try to reconnect need not be awaited, since it will fail. */
  private async diagnose(said: string): Promise<{ ending?: SandyError; outage: SandyError; isCertain?: true }> {
    try {
      const pod = await this.kubectl.get('pods', this.pod);
      const [ending, refusal] = [endOfPod(pod), explainRefusal(this.kubectl, said)];
      const isLost = pod !== undefined && hasLostNode(pod);
      // The API server has just answered, so what stays silent lies behind it, even if the pod's status does not show that.
      if (!isLost && (refusal.code !== 'engine_unavailable' || !this.hasConnected)) return { ending, outage: refusal };
      const outage = new SandyError(
        'engine_unavailable',
        `The pod's node ${pod?.spec.nodeName} does not answer.`,
        'Wait for it, or stop the task and launch it again: it then moves to another node, if its storage allows.',
      );
      return { ending, outage, isCertain: isLost || undefined };
    } catch (error) {
      return { outage: asSandyError(error), isCertain: true };
    }
  }
}

export async function replyOn(stream: ClientHttp2Stream): Promise<JsonObject> {
  const reply = await jsonOf(stream);
  if (reply.error === undefined) return reply;
  const said = String(reply.error).slice(0, 500);
  const [cause, fix] = /ENOSPC|EDQUOT/.test(said)
    ? ["The task's volume is full", 'Delete files in the task. New tasks get the size in SANDY_KUBERNETES_STORAGE.']
    : /EACCES|EROFS/.test(said)
      ? ['The pod cannot write to its volume', 'Set SANDY_KUBERNETES_STORAGE_CLASS to a class that honours fsGroup.']
      : ["The pod's sidecar failed", 'Stop the task, and launch it again.'];
  throw new SandyError('host_command_failed', `${cause}: ${said}`, fix);
}
