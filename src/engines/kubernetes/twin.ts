import { basename, dirname } from 'node:path';
import { bodyOf, sendBody, sendJson } from '../../link/bodies.ts';
import { FOLDER_HEADER, type RemoteFolder } from '../../link/sidecar.ts';
import { isOutputName } from '../../shared/output-folders.ts';
import { digestOf, isEntry, type Listing, parseListing } from '../../sync/listing.ts';
import type { Twin } from '../../sync/synchronise.ts';
import { replyOn, type SidecarConnection } from './connection.ts';

/** A directory of the sidecar's. With `leavesOutput`, dependencies and build output count as empty directories. */
export function twinOf(connection: SidecarConnection, folder: RemoteFolder, { leavesOutput = false } = {}): Twin {
  return {
    async list(base, host) {
      const outputKept = leavesOutput ? filledOutputFolders([base, host]) : undefined;
      const { rows } = await connection.call('list', { folder, known: digestOf(base), outputKept });
      return rows === undefined ? new Map(base) : parseListing(rows);
    },
    async read(changes) {
      const stream = connection.request('read');
      await sendJson(stream, { folder, changes });
      return (async function* () {
        try {
          yield* bodyOf(stream);
        } finally {
          stream.destroy();
        }
      })();
    },
    async write(transfer) {
      const stream = connection.request('write', { [FOLDER_HEADER]: Buffer.from(folder.root).toString('base64') });
      const [{ rows }] = await Promise.all([replyOn(stream), sendBody(stream, transfer)]);
      return (Array.isArray(rows) ? rows : []).map((row) => [String(row?.[0]), isEntry(row?.[1]) ? row[1] : undefined]);
    },
  };
}

function filledOutputFolders(listings: Listing[]): string[] {
  const parents = new Set<string>();
  for (const listing of listings) for (const path of listing.keys()) parents.add(dirname(path));
  return [...parents].filter((path) => isOutputName(basename(path)));
}
