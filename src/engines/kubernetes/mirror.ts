// The host's copy of what an agent writes on its claim. Checkpoints, diffs, applies and the relay all work on that copy.
import { appendFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CLAIM_DIR, type RemoteFolder } from '../../link/sidecar.ts';
import { makeFolder, readText, removeTree } from '../../shared/files.ts';
import { parseObject } from '../../shared/json.ts';
import { updateSynced } from '../../store/durable.ts';
import { IN_CLUSTER_SYNC, IN_SANDBOX, sandboxDir } from '../../store/layout.ts';
import { type ClusterRecord, SyncBaseSchema } from '../../store/schemas/cluster.ts';
import { hasEntry, readIfIntact } from '../../store/stored-json.ts';
import { type Pair, scanHost, settle, synchronise } from '../../sync/synchronise.ts';
import * as untrusted from '../../untrusted/index.ts';
import type { SidecarConnection } from './connection.ts';
import type { Owned } from './records.ts';
import { twinOf } from './twin.ts';
import { holdsKey } from './withheld.ts';

const MANY_PATHS = 5000;
const MAX_OUTBOX_BYTES = 256 << 20;

export class MirroredFolder {
  readonly kind: ClusterRecord['folders'][number]['kind'];
  readonly root: string;
  readonly remote: RemoteFolder;
  private readonly connection: SidecarConnection;
  private readonly generation: string;
  private readonly maxBytes: number;
  private readonly files: Record<keyof typeof IN_CLUSTER_SYNC, string>;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    { home, id }: Owned,
    { path, kind, skips }: ClusterRecord['folders'][number],
    claim: { connection: SidecarConnection; generation: string; bytes: number },
  ) {
    const records = join(sandboxDir(home, id), IN_SANDBOX.clusterSync);
    const { base, journal, draft } = IN_CLUSTER_SYNC;
    this.kind = kind;
    this.root = join(sandboxDir(home, id), path);
    this.connection = claim.connection;
    this.generation = claim.generation;
    this.maxBytes = kind === 'outbox' ? MAX_OUTBOX_BYTES : claim.bytes;
    this.remote = { root: join(CLAIM_DIR, path), skips, skipsDotFiles: kind === 'outbox', maxBytes: this.maxBytes };
    this.files = {
      base: join(records, base(path)),
      journal: join(records, journal(path)),
      draft: join(records, draft(path)),
    };
    makeFolder(records);
    if (kind === 'outbox') makeFolder(this.root);
  }

  /** One at a time. The result and `options` are those of `synchronise`. */
  synchronise(options?: { isTwinUnchanged: boolean }): Promise<string[]> {
    const result = this.queue.then(() => this.synchroniseNow(options));
    this.queue = result.catch(() => undefined);
    return result;
  }

  /** Resolves when no transfer is under way. */
  async idle(): Promise<void> {
    await this.queue;
  }

  private async synchroniseNow(options?: { isTwinUnchanged: boolean }): Promise<string[]> {
    const { root, remote, files, generation } = this;
    // The listings are read anew each time, so that an idle supervisor holds none.
    const stored = readIfIntact(files.base, SyncBaseSchema);
    const changedFolders = new Set<string>();
    const pair: Pair = {
      ...remote,
      root,
      twin: twinOf(this.connection, remote, { leavesOutput: this.kind === 'workTree' }),
      base: new Map(stored?.generation === generation ? stored.base : []),
      cache: new Map(stored?.cache),
      draft: files.draft,
      maxBytes: this.maxBytes,
      onTransfer: (count) =>
        count > MANY_PATHS && this.connection.log.info(`Carrying ${count} files to or from the pod…`),
      withholds: (path) => this.kind !== 'outbox' && holdsKey(root, path, this.connection.log),
      willPull(path, entry) {
        changedFolders.add(dirname(join(root, path)));
        appendFileSync(files.journal, `${JSON.stringify({ generation, path, entry })}\n`, { mode: 0o600 });
      },
    };
    if (hasEntry(files.journal)) await this.replayJournal(pair);
    try {
      return await synchronise(pair, options);
    } finally {
      // After a power cut, a change that the base has and the disk lacks would pass for the host's, and undo the agent's.
      for (const folder of changedFolders) untrusted.syncFolderAt(folder);
      updateSynced(files.base, JSON.stringify({ format: 1, generation, base: [...pair.base], cache: [...pair.cache] }));
      removeTree(files.journal);
    }
  }

  /** What a killed fetch had already written would otherwise pass for the host's own changes, and be sent back. */
  private async replayJournal(pair: Pair): Promise<void> {
    const host = await scanHost(pair);
    for (const line of readText(this.files.journal)?.split('\n') ?? []) {
      const { generation, path, entry } = parseObject(line) ?? {};
      if (generation === this.generation && host.get(String(path)) === entry)
        settle(pair.base, String(path), host.get(String(path)));
    }
  }
}
