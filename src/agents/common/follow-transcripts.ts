// Most agents append each event of a conversation to a file of JSON lines.
import { closeSync, type FSWatcher, lstatSync, openSync, readdirSync, readSync, statSync, watch } from 'node:fs';
import { unless } from '../../shared/errors.ts';
import { makeFolder } from '../../shared/files.ts';
import { type JsonObject, parseObject } from '../../shared/json.ts';
import type { AgentEvent, Follower } from '../types.ts';

export interface TranscriptFormat {
  folder: string;
  /** How many directories lie between `folder` and a transcript. */
  depth: number;
  /** Matches a transcript's path. Its group names the conversation. */
  path: RegExp;
  /** Makes the reader of one transcript. It gets the first record too, also of a conversation that is resumed. */
  reader(conversation: string): (record: JsonObject) => AgentEvent[];
  /** When a record was written, as ISO 8601 or in milliseconds since 1970. */
  timeOf(record: JsonObject): unknown;
}

interface Transcript {
  offset: number;
  read?: ReturnType<TranscriptFormat['reader']>;
}

/** A longer record, such as one with a large image, is passed over. */
const MAX_RECORD_BYTES = 8 << 20;
const UNREADABLE = ['ENOENT', 'ENOTDIR', 'EACCES', 'ELOOP', 'EISDIR'];
const NO_MORE_WATCHES = ['ENOSPC', 'EMFILE'];

export class TranscriptFollower implements Follower {
  private readonly format: TranscriptFormat;
  private readonly tell: (event: AgentEvent) => void;
  private readonly startedAt = Date.now();
  private readonly transcripts = new Map<string, Transcript>();
  private readonly watchers = new Map<string, FSWatcher>();

  constructor(format: TranscriptFormat, tell: (event: AgentEvent) => void) {
    this.format = format;
    this.tell = tell;
    unless(UNREADABLE, () => makeFolder(format.folder));
    for (const path of this.find(format.folder, format.depth)) this.transcripts.set(path, { offset: sizeOf(path) });
  }

  /** It also stands in for file events, where the system has no watches left. */
  catchUp(): void {
    for (const path of this.find(this.format.folder, this.format.depth)) this.readNews(path);
  }

  /** The transcripts below a directory, which is watched from now on. */
  private find(folder: string, depth: number): string[] {
    this.watch(folder, depth);
    return (unless(UNREADABLE, () => readdirSync(folder, { withFileTypes: true })) ?? []).flatMap((entry) => {
      const path = `${folder}/${entry.name}`;
      if (depth > 0) return entry.isDirectory() ? this.find(path, depth - 1) : [];
      return entry.isFile() && this.format.path.test(path) ? [path] : [];
    });
  }

  private watch(folder: string, depth: number): void {
    if (this.watchers.has(folder)) return;
    const changed = (_kind: string, name: string | null): void => {
      const path = `${folder}/${name}`;
      // A symlink leads to transcripts that are followed under their own path.
      const isFolder = depth > 0 && unless(UNREADABLE, () => lstatSync(path).isDirectory());
      if (isFolder) for (const found of this.find(path, depth - 1)) this.readNews(found);
      else if (depth === 0 && this.format.path.test(path)) this.readNews(path);
    };
    const watcher = unless([...UNREADABLE, ...NO_MORE_WATCHES], () => watch(folder, changed));
    if (watcher) this.watchers.set(folder, watcher.on('error', () => this.watchers.delete(folder)).unref());
  }

  private readNews(path: string): void {
    const transcript = this.transcripts.get(path) ?? { offset: 0 };
    this.transcripts.set(path, transcript);
    const size = sizeOf(path);
    transcript.offset = Math.min(transcript.offset, size);
    while (transcript.offset < size) {
      transcript.read ??= this.open(path, transcript.offset > 0);
      const bytes = bytesAt(path, transcript.offset, size);
      const whole = bytes.lastIndexOf('\n') + 1;
      if (whole === 0 && bytes.length < MAX_RECORD_BYTES) return;
      transcript.offset += whole || bytes.length;
      for (const line of bytes.toString('utf8', 0, whole).split('\n')) this.readRecord(transcript.read, line);
    }
  }

  private open(path: string, isResumed: boolean): NonNullable<Transcript['read']> {
    const read = this.format.reader(this.format.path.exec(path)?.[1] ?? '');
    const head = isResumed ? bytesAt(path, 0, sizeOf(path)) : undefined;
    if (head) read(parseObject(head.toString('utf8', 0, head.indexOf('\n'))) ?? {});
    return read;
  }

  private readRecord(read: NonNullable<Transcript['read']>, line: string): void {
    const record = parseObject(line);
    if (!record) return;
    const events = read(record);
    // A conversation that is forked or resumed may be written out anew, with its history.
    if (new Date(this.format.timeOf(record) as string).getTime() < this.startedAt) return;
    for (const event of events) this.tell(event);
  }
}

function sizeOf(path: string): number {
  const stats = unless(UNREADABLE, () => statSync(path));
  return stats?.isFile() ? stats.size : 0;
}

function bytesAt(path: string, start: number, end: number): Buffer {
  const bytes = Buffer.alloc(Math.min(end - start, MAX_RECORD_BYTES));
  const descriptor = unless(UNREADABLE, () => openSync(path, 'r'));
  if (descriptor === undefined) return bytes.subarray(0, 0);
  try {
    return bytes.subarray(0, readSync(descriptor, bytes, 0, bytes.length, start));
  } finally {
    closeSync(descriptor);
  }
}
