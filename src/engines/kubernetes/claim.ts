// A task's volume claim, through the sidecar of a pod that has it mounted.
import { join } from 'node:path';
import { AGENTS } from '../../agents/index.ts';
import { named } from '../../checkpoints/summary.ts';
import { CLAIM_DIR } from '../../link/sidecar.ts';
import { SandyError } from '../../shared/errors.ts';
import { printable } from '../../shared/text.ts';
import type { ClusterRecord } from '../../store/schemas/cluster.ts';
import { MAX_ENTRIES } from '../../sync/listing.ts';
import type { SidecarConnection } from './connection.ts';
import { MirroredFolder } from './mirror.ts';
import { type Owned, writeClusterRecord } from './records.ts';
import { HOW_TO_WITHHOLD, holdsKey } from './withheld.ts';

/** No login stays on a claim, be it a placeholder or one that was made inside. */
const LOGINS = AGENTS.map(({ login }) => join(CLAIM_DIR, login.stored));
const MAX_NAMED = 100;

export class OpenClaim {
  readonly connection: SidecarConnection;
  readonly folders: MirroredFolder[];
  readonly generation: string;
  private readonly owned: Owned;
  private readonly record: ClusterRecord;

  private constructor(owned: Owned, record: ClusterRecord, connection: SidecarConnection, generation: string) {
    this.owned = owned;
    this.record = record;
    this.generation = generation;
    this.connection = connection;
    const claim = { connection, generation, bytes: record.storageBytes };
    this.folders = record.folders.map((folder) => new MirroredFolder(owned, folder, claim));
  }

  /** `more` is what a new sandbox needs made. */
  static async open(
    owned: Owned,
    record: ClusterRecord,
    connection: SidecarConnection,
    more?: { folders: string[]; emptyFiles: string[] },
  ): Promise<OpenClaim> {
    const folders = [...record.folders.map(({ path }) => join(CLAIM_DIR, path)), ...(more?.folders ?? [])];
    const request = { folders, emptyFiles: more?.emptyFiles ?? [], removals: more ? LOGINS : [] };
    const { generation } = await connection.patiently(connection.call('prepare', request));
    return new OpenClaim(owned, record, connection, String(generation).slice(0, 100));
  }

  /** Sends what the host has changed to a claim that no agent has written since the last fetch. */
  async send(): Promise<void> {
    const unsent = await this.carry({ isTwinUnchanged: true });
    const keys = unsent.filter((path) => this.folders.some(({ root }) => holdsKey(root, path, this.connection.log)));
    if (keys.length > 0)
      throw new SandyError(
        'unsupported',
        `No key or token goes into a cluster, and these files of the task hold one: ${printable(named(keys))}.`,
        HOW_TO_WITHHOLD,
      );
    // Git would see them as deleted, and the agent might commit that.
    if (unsent.length > 0)
      throw new SandyError(
        'start_failed',
        `These paths of the task cannot be sent to the pod: ${printable(named(unsent))}.`,
        `They are unreadable, or the task has more than ${MAX_ENTRIES} entries. Run it on this machine with another SANDY_ENGINE.`,
      );
  }

  /** Both ways. Gives a warning if other paths than the last time could not be brought across. */
  async synchronise(): Promise<string | undefined> {
    const unfetched = await this.carry();
    const isNews = unfetched.some((path) => !this.record.unfetched.includes(path));
    this.save({ unfetched });
    if (!isNews) return undefined;
    return `These paths differ between the pod and this machine, and diffs and applies go by this machine's: ${printable(named(unfetched))}.\nThey hold a key, are unreadable, too many, larger than SANDY_KUBERNETES_STORAGE allows, or have names that this disk cannot tell apart.`;
  }

  /** Once no agent runs there. Afterwards the host has all of the work, and needs the cluster only to run more. */
  async fetchLast(): Promise<string | undefined> {
    const { connection } = this;
    const warning = await this.synchronise();
    await connection.patiently(connection.call('prepare', { folders: [], emptyFiles: [], removals: LOGINS }));
    this.save({ isAhead: false });
    return warning;
  }

  /** Resolves once nothing more is written on the host. */
  async close(): Promise<void> {
    this.connection.close();
    await Promise.all(this.folders.map((folder) => folder.idle()));
  }

  private async carry(options?: { isTwinUnchanged: boolean }): Promise<string[]> {
    const work = Promise.all(this.folders.map((folder) => folder.synchronise(options)));
    return (await this.connection.patiently(work)).flat().slice(0, MAX_NAMED);
  }

  private save(changes: Partial<ClusterRecord>): void {
    writeClusterRecord(this.owned, Object.assign(this.record, changes));
  }
}
