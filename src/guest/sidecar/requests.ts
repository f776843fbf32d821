import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
import type { IncomingHttpHeaders, ServerHttp2Stream } from 'node:http2';
import { createServer, type Socket } from 'node:net';
import { bodyOf, jsonOf, sendBody, sendJson } from '../../link/bodies.ts';
import {
  CLAIM_DIR,
  END_MARK,
  END_ORDER,
  FOLDER_HEADER,
  type RemoteFolder,
  type SidecarCall,
  type SidecarReply,
  type SidecarRequest,
} from '../../link/sidecar.ts';
import { splice } from '../../link/splice.ts';
import { errorMessage } from '../../shared/errors.ts';
import { makeFolder, readText } from '../../shared/files.ts';
import { LINK_SOCKET } from '../../shared/layout.ts';
import { sleep } from '../../shared/waiting.ts';
import type { Changes } from '../../sync/reconcile.ts';
import { sendChanges } from '../../sync/transfer.ts';
import * as untrusted from '../../untrusted/index.ts';
import { probeFence } from './fence.ts';
import { Folders } from './folders.ts';

type Handlers = {
  [Name in SidecarCall]: (
    request: SidecarRequest<Name>,
    stream: ServerHttp2Stream,
  ) => SidecarReply<Name> | Promise<SidecarReply<Name>>;
};

const GENERATION_FILE = `${CLAIM_DIR}/.generation`;
/** Not every runtime passes file events from one container to another. */
const POLL_MS = 100;

/** Answers the host. */
export class Requests {
  private readonly folders = new Folders();
  /** The host's `link` request and the guest's connection, each while it waits for the other. */
  private linkRequest: ServerHttp2Stream | undefined;
  private guest: Socket | undefined;

  private readonly handlers: Handlers = {
    probeFence,
    prepare,
    list: (request) => this.folders.list(request),
    awaitChange: ({ folder }, stream) => until(stream, () => this.folders.mayHaveChanged(folder)),
    awaitEnd: (_request, stream) => until(stream, () => existsSync(END_MARK)),
    end() {
      writeFileSync(END_ORDER, '');
      return {};
    },
  };

  constructor() {
    createServer({ pauseOnConnect: true }, (guest) => {
      this.guest?.destroy();
      this.guest = guest.on('error', () => guest.destroy());
      this.joinLink();
    }).listen(LINK_SOCKET);
  }

  async serve(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
    stream.on('error', () => stream.destroy());
    const name = String(headers[':path']).slice(1);
    if (name === 'link') {
      this.linkRequest = stream;
      return this.joinLink();
    }
    try {
      stream.respond({ ':status': 200 });
      if (name === 'read') {
        const { folder, changes } = (await jsonOf(stream)) as { folder: RemoteFolder; changes: Changes };
        await sendBody(stream, sendChanges(folder.root, changes));
      } else
        await sendJson(stream, await this.answer(name, stream, headers).catch((it) => ({ error: errorMessage(it) })));
      // A `write` that has failed leaves its body unread.
      stream.resume();
    } catch (error) {
      stream.destroy(error as Error);
    }
  }

  private async answer(name: string, stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<object> {
    if (name === 'write') {
      const root = String(Buffer.from(String(headers[FOLDER_HEADER]), 'base64'));
      return { rows: await this.folders.write(root, bodyOf(stream)) };
    }
    const handler = this.handlers[name as SidecarCall] as ((request: unknown, stream: unknown) => object) | undefined;
    if (!handler) throw new Error('the pod was started by an older sandy; restart it');
    return handler(await jsonOf(stream), stream);
  }

  private joinLink(): void {
    const { linkRequest, guest } = this;
    if (!linkRequest || linkRequest.destroyed || !guest || guest.destroyed) return;
    this.linkRequest = this.guest = undefined;
    linkRequest.respond({ ':status': 200 });
    splice(guest, linkRequest);
  }
}

function prepare({ folders, emptyFiles, removals }: SidecarRequest<'prepare'>): SidecarReply<'prepare'> {
  for (const folder of folders) makeFolder(folder);
  for (const file of emptyFiles) if (!untrusted.statAt(file)) appendFileSync(file, '');
  for (const path of removals) if (untrusted.statAt(path)) untrusted.removeTree('/', path.slice(1), 'running');
  if (!readText(GENERATION_FILE)) writeFileSync(GENERATION_FILE, randomUUID());
  return { generation: readText(GENERATION_FILE) ?? '' };
}

async function until(stream: ServerHttp2Stream, isMet: () => boolean): Promise<Record<never, never>> {
  while (!stream.destroyed && !isMet()) await sleep(POLL_MS);
  return {};
}
