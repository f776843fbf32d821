// Carries out a transfer. A file is written beside the tree and then renamed into it, so each is old or new, never a part.
import { closeSync, fchmodSync, fsync, futimesSync, openSync, writeFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { promisify } from 'node:util';
import { decodeFrames, type Frame } from '../link/frames.ts';
import { errorCode, unless } from '../shared/errors.ts';
import { makeFolder, removeTree } from '../shared/files.ts';
import * as untrusted from '../untrusted/index.ts';
import { type Entry, fileEntry, folderEntry, lineage, linkEntry, newHash, portableMode } from './listing.ts';
import { type Header, parseHeader, TRANSFER_FRAMES } from './transfer.ts';

export interface Receiver {
  root: string;
  /** A path outside the tree and on its file system, which only this transfer uses. */
  draft: string;
  /** Each file is on the disk before it gets its name. */
  syncsEachFile: boolean;
  maxBytes: number;
  /** A path for which this is false is passed over. */
  accepts(header: Header): boolean;
  /** Called just before a path changes, and then just after. `undefined` is a removal. */
  willChange?(path: string, entry: Entry | undefined): void;
  didChange(path: string, entry: Entry | undefined): void;
}

type Frames = AsyncGenerator<Frame<(typeof TRANSFER_FRAMES)[number]>>;

/** The latest that a `Date` can hold. The system refuses times that lie far beyond it. */
const LATEST_TIME_MS = 8.64e15;
/** What the agent or the kind of disk can cause for one path, while the rest can still go on. */
const IN_THE_WAY = ['ENOTEMPTY', 'EEXIST', 'EBUSY', 'EACCES', 'EPERM', 'ENOENT', 'ENAMETOOLONG', 'EILSEQ', 'EINVAL'];

/** A path that cannot be changed is passed over, with all below it. A full disk or a broken stream throws. */
export async function receiveChanges(source: AsyncIterable<Buffer>, receiver: Receiver): Promise<void> {
  const frames = decodeFrames(TRANSFER_FRAMES, source);
  const passedOver = new Set<string>();
  const room = { bytes: receiver.maxBytes };
  makeFolder(dirname(receiver.draft));
  try {
    for await (const { payload } of frames) {
      const header = parseHeader(payload);
      const { path } = header;
      const entry = header.kind === 'file' ? await writeDraft(frames, header, receiver, room) : entryOf(header);
      const isWanted = ![...lineage(dirname(path))].some((it) => passedOver.has(it)) && receiver.accepts(header);
      if (isWanted) receiver.willChange?.(path, entry);
      if (isWanted && tryToPlace(receiver, header)) receiver.didChange(path, entry);
      else if (header.kind !== 'removal') passedOver.add(path);
    }
  } finally {
    removeTree(receiver.draft);
  }
}

function entryOf(header: Header): Entry | undefined {
  if (header.kind === 'folder') return folderEntry(header.mode);
  return header.kind === 'link' ? linkEntry(Buffer.from(header.base64, 'base64')) : undefined;
}

async function writeDraft(
  frames: Frames,
  { mode, mtimeMs }: Header & { kind: 'file' },
  { draft, syncsEachFile }: Receiver,
  room: { bytes: number },
): Promise<Entry> {
  removeTree(draft);
  const file = openSync(draft, 'wx', 0o600);
  try {
    const hash = newHash();
    let bytes = 0;
    for (let frame = await frames.next(); frame.value?.kind !== 'end'; frame = await frames.next()) {
      if (frame.done) throw new Error('a transfer of files was cut short');
      const { payload } = frame.value;
      bytes += payload.length;
      room.bytes -= payload.length;
      if (room.bytes < 0) throw new Error('a transfer of files is larger than it was said to be');
      hash.update(payload);
      writeFileSync(file, payload);
    }
    fchmodSync(file, portableMode('file', mode));
    futimesSync(file, Date.now() / 1000, Math.min(Math.max(0, mtimeMs), LATEST_TIME_MS) / 1000);
    if (syncsEachFile) await promisify(fsync)(file);
    return fileEntry(mode, bytes, hash);
  } finally {
    closeSync(file);
  }
}

function tryToPlace(receiver: Receiver, header: Header): boolean {
  const { root } = receiver;
  const parent = dirname(header.path);
  try {
    const isPlaced = unless(['EACCES'], () => place(receiver, header) ?? true);
    // A tool may have made its directory read-only, as Go does.
    if (!isPlaced && untrusted.unlockFolder(root, parent)) place(receiver, header);
    else if (!isPlaced) return false;
    return true;
  } catch (error) {
    if (error instanceof untrusted.UntrustedPathError || IN_THE_WAY.includes(errorCode(error) ?? '')) return false;
    throw error;
  }
}

// On the host no sandbox has these directories mounted, and the sidecar runs on Linux, so 'stopped' is safe in both.
function place({ root, draft }: Receiver, header: Header): void {
  const { path, kind } = header;
  const found = untrusted.statEntry(root, path)?.kind;
  if (found && (found !== kind || kind === 'link')) untrusted.removeEntry(root, path, 'stopped');
  if (kind === 'file') untrusted.moveAside(dirname(draft), basename(draft), { root, path }, 'stopped');
  else if (kind === 'folder') {
    untrusted.makeFolder(root, path, 'stopped');
    untrusted.setMode(root, path, portableMode(kind, header.mode));
  } else if (kind === 'link') {
    untrusted.makeFolder(root, dirname(path), 'stopped');
    untrusted.makeLink(root, path, Buffer.from(header.base64, 'base64'), 'stopped');
  }
}
