// Carries a pod's mailbox. The relay sees the same directories on the host as for any other sandbox.
import type { FSWatcher } from 'node:fs';
import { join } from 'node:path';
import { FOR_MAIL, watchFolder } from '../../handoff/relay/folder-job.ts';
import { makeFolder, namesIn } from '../../shared/files.ts';
import { PacedJob } from '../../shared/paced-job.ts';
import { sleep } from '../../shared/waiting.ts';
import { type Pair, synchronise } from '../../sync/synchronise.ts';
import type { OpenClaim } from './claim.ts';
import type { MirroredFolder } from './mirror.ts';
import { twinOf } from './twin.ts';
import type { Copy } from './volumes.ts';

const SWEEP_MS = 3000;
const OUTBOX_REST_MS = 50;
/** Enough for the directories of status files. An inbox's own hold letters, which never change. */
const MAX_WATCHED_BELOW = 4;

export class MailCarrier {
  private readonly claim: OpenClaim;
  private readonly incoming: Pair[];
  private readonly report: (error: unknown) => void;
  private readonly watchers: (FSWatcher | undefined)[] = [];
  private job: PacedJob | undefined;
  private delivering: Promise<unknown>;

  constructor(claim: OpenClaim, copies: Copy[], report: (error: unknown) => void) {
    this.claim = claim;
    this.report = (error) => claim.connection.isOpen && report(error);
    this.incoming = copies
      .filter(({ kind }) => kind === 'mail')
      .map(({ source, root }) => {
        makeFolder(source);
        const twin = twinOf(claim.connection, { root });
        return { root: source, twin, skipsDotFiles: true, base: new Map(), cache: new Map(), draft: '', maxBytes: 0 };
      });
    // A pod that is taken over holds mail already.
    const learn = async (pair: Pair): Promise<void> => {
      pair.base = await pair.twin.list(pair.base, pair.base);
    };
    this.delivering = Promise.all(this.incoming.map(learn)).catch(this.report);
  }

  start(): void {
    const outboxes = this.claim.folders.filter(({ kind }) => kind === 'outbox');
    if (outboxes.length === 0) return;
    const job = new PacedJob(() => this.deliver().catch(this.report), SWEEP_MS, { ...FOR_MAIL, idleRatio: 200 });
    this.job = job;
    for (const { root } of this.incoming) {
      const below = namesIn(root).filter((name) => !name.includes('.'));
      for (const folder of [root, ...below.slice(0, MAX_WATCHED_BELOW).map((name) => join(root, name))])
        this.watch(folder, () => job.ask());
    }
    for (const outbox of outboxes) void this.collectFrom(outbox);
  }

  /** Resolves once the pod has the inbox and the status files as they are now. */
  deliver(): Promise<void> {
    const delivered = this.delivering.then(async () => {
      for (const pair of this.incoming) await synchronise(pair, { isTwinUnchanged: true });
    });
    this.delivering = delivered.catch(() => undefined);
    return delivered;
  }

  stop(): void {
    for (const watcher of this.watchers) watcher?.close();
    void this.job?.stop();
  }

  /** A letter stays in the pod until the relay has removed it on the host, and the relay knows one that comes twice. */
  private async collectFrom(outbox: MirroredFolder): Promise<void> {
    const { connection } = this.claim;
    const collect = (): Promise<unknown> => outbox.synchronise().catch(this.report);
    const job = new PacedJob(async () => void (connection.isOpen && (await collect())), 30_000, FOR_MAIL);
    this.watch(outbox.root, () => job.ask());
    while (connection.isOpen) {
      await collect();
      await sleep(OUTBOX_REST_MS);
      await connection.call('awaitChange', { folder: outbox.remote }).catch(this.report);
    }
    await job.stop();
  }

  private watch(folder: string, onChange: () => void): void {
    this.watchers.push(watchFolder(folder, onChange)?.on('error', this.report));
  }
}
