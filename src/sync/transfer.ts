// Changes to a directory tree as a stream of frames. Each path has a `header`, and a file then its `data` and an `end`.
import { basename, dirname } from 'node:path';
import { encodeFrame } from '../link/frames.ts';
import { parseObject } from '../shared/json.ts';
import * as untrusted from '../untrusted/index.ts';
import { isPlainPath } from './listing.ts';
import type { Changes } from './reconcile.ts';
import { chunksOf } from './scan.ts';

export const TRANSFER_FRAMES = ['header', 'data', 'end'] as const;

export type Header = { path: string } & (
  | { kind: 'removal' }
  | { kind: 'folder'; mode: number }
  | { kind: 'link'; base64: string }
  | { kind: 'file'; mode: number; mtimeMs: number }
);

/** Throws unless it is a header. */
export function parseHeader(payload: Buffer): Header {
  const { kind, path, mode, mtimeMs, base64 } = parseObject(String(payload)) ?? {};
  if (isPlainPath(path)) {
    if (kind === 'removal') return { kind, path };
    if (kind === 'folder' && isFiniteNumber(mode)) return { kind, path, mode };
    if (kind === 'link' && typeof base64 === 'string') return { kind, path, base64 };
    if (kind === 'file' && isFiniteNumber(mode) && isFiniteNumber(mtimeMs)) return { kind, path, mode, mtimeMs };
  }
  throw new Error('a transfer of files is malformed');
}

/** JSON reads 1e999 as Infinity. */
function isFiniteNumber(value: unknown): value is number {
  return Number.isFinite(value);
}

/** Each path goes as it is now. One that has gone or become unreadable since it was listed is left out. */
export async function* sendChanges(root: string, { removals, writes }: Changes): AsyncGenerator<Buffer> {
  for (const path of removals) yield headerFrame({ kind: 'removal', path });
  for (const path of writes) {
    const reader = new untrusted.FolderReader(root, dirname(path));
    try {
      const stats = reader.stat(basename(path));
      const target = stats?.isSymbolicLink() && reader.link(basename(path));
      const file = stats?.isFile() && reader.open(basename(path));
      if (stats?.isDirectory()) yield headerFrame({ kind: 'folder', path, mode: stats.mode });
      if (target) yield headerFrame({ kind: 'link', path, base64: target.toString('base64') });
      if (!stats || !file) continue;
      yield* fileFrames({ kind: 'file', path, mode: stats.mode, mtimeMs: stats.mtimeMs }, file);
    } finally {
      reader.close();
    }
  }
}

function* fileFrames(header: Header, file: { descriptor: number; size: number }): Generator<Buffer> {
  // The header goes with the first frame, so that a transfer which is dropped always finds the file's reader started.
  let first = [headerFrame(header)];
  for (const chunk of chunksOf(file.descriptor, file.size)) {
    yield Buffer.concat([...first, encodeFrame(TRANSFER_FRAMES, 'data', chunk)]);
    first = [];
  }
  yield Buffer.concat([...first, encodeFrame(TRANSFER_FRAMES, 'end')]);
}

function headerFrame(header: Header): Buffer {
  return encodeFrame(TRANSFER_FRAMES, 'header', JSON.stringify(header));
}
