// The pod's half of each directory that the host keeps in step with its own.
import { randomUUID } from 'node:crypto';
import {
  CLAIM_DIR,
  COPIES_DIR,
  type RemoteFolder,
  type SidecarReply,
  type SidecarRequest,
} from '../../link/sidecar.ts';
import { unless } from '../../shared/errors.ts';
import { readText, removeTree, replaceFile } from '../../shared/files.ts';
import { sha256 } from '../../shared/hash.ts';
import { parseObject } from '../../shared/json.ts';
import { isWithin } from '../../shared/paths.ts';
import { run } from '../../shared/run.ts';
import { digestOf, type Entry } from '../../sync/listing.ts';
import { receiveChanges } from '../../sync/receive.ts';
import { type HashCache, scan } from '../../sync/scan.ts';
import * as untrusted from '../../untrusted/index.ts';
import { withoutOutput } from './output.ts';

const DRAFTS = '.drafts';

export class Folders {
  /** By root: the stamps of its top level when it was last listed. */
  private readonly listed = new Map<string, string>();

  constructor() {
    removeTree(`${CLAIM_DIR}/${DRAFTS}`);
  }

  async list({ folder, known, outputKept }: SidecarRequest<'list'>): Promise<SidecarReply<'list'>> {
    const { root } = folder;
    // On the claim, so that the next pod need not read every file again.
    const cacheFile = `${volumeOf(root)}/.hashes/${sha256(root).slice(0, 16)}`;
    const before = readText(cacheFile);
    const cache = new Map(parseObject(before)?.rows as HashCache | undefined);
    this.listed.set(root, stampsOf(folder));
    const listing = await scan(root, { ...folder, cache, enters: outputKept && withoutOutput(root, outputKept) });
    const after = JSON.stringify({ rows: [...cache] });
    // The work must get out of a claim that is full.
    if (after !== before) unless(['ENOSPC', 'EDQUOT'], () => replaceFile(cacheFile, after));
    return digestOf(listing) === known ? {} : { rows: [...listing] };
  }

  mayHaveChanged(folder: RemoteFolder): boolean {
    return this.listed.get(folder.root) !== stampsOf(folder);
  }

  /** Gives what was changed, with `null` for a removal. */
  async write(root: string, transfer: AsyncIterable<Buffer>): Promise<[string, Entry | null][]> {
    const rows: [string, Entry | null][] = [];
    await receiveChanges(transfer, {
      root,
      draft: `${volumeOf(root)}/${DRAFTS}/${randomUUID()}`,
      syncsEachFile: false,
      maxBytes: Number.POSITIVE_INFINITY,
      accepts: () => true,
      didChange: (path, entry) => rows.push([path, entry ?? null]),
    });
    // Otherwise a node that loses power could leave empty files, which would pass for the agent's work.
    if (volumeOf(root) === CLAIM_DIR) await run(['sync', '--file-system', root], { timeoutMs: 600_000 });
    return rows;
  }
}

function volumeOf(root: string): string {
  return isWithin(CLAIM_DIR, root) ? CLAIM_DIR : COPIES_DIR;
}

function stampsOf({ root }: RemoteFolder): string {
  const stamps: unknown[] = [];
  untrusted.statEach(root, (name, { size, ctimeMs }) => stamps.push(name, size, ctimeMs));
  return stamps.join('/');
}
