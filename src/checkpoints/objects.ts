// The bytes of a workspace's checkpoints, each under git's id for a blob with that content.
import { createHash } from 'node:crypto';
import { closeSync, constants, createReadStream, existsSync, readSync, renameSync, writeFileSync } from 'node:fs';
import { chmod, copyFile, open, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { SandyError } from '../shared/errors.ts';
import { makeFolder, namesIn, removeTree } from '../shared/files.ts';
import { IN_CHECKPOINTS } from '../store/checkpoint-layout.ts';
import { createFolder, scratchName, syncPath } from '../store/durable.ts';
import * as untrusted from '../untrusted/index.ts';
import { Git, GitFailure } from './git/program.ts';

/** Content of this size or more is kept as a plain file. Everything smaller is a blob in the store's repository. */
export const LARGE_BYTES = 1 << 20;
const BATCH_BYTES = 16 << 20;
const CHUNK_BYTES = 256 << 10;
/** One pack for each checkpoint, since git waits for the disk after a pack and not after a loose object. */
const IMPORT = ['-c', 'fastimport.unpackLimit=0', '-c', 'pack.compression=1', 'fast-import', '--quiet', '--depth=0'];

export interface Content {
  id: string;
  size: number;
}

export function blobId(bytes: Buffer): string {
  return createHash('sha1').update(`blob ${bytes.length}\0`).update(bytes).digest('hex');
}

export class ObjectStore {
  readonly git: Git;
  readonly repository: string;
  readonly packs: string;
  readonly files: string;
  private readonly folder: string;
  private importer: ReturnType<Git['start']> | undefined;
  private queue: Buffer[] = [];
  private queuedBytes = 0;
  private hasNewFiles = false;

  constructor(folder: string, searchPath: string | undefined) {
    this.folder = folder;
    this.repository = join(folder, IN_CHECKPOINTS.repository);
    this.packs = join(this.repository, 'objects/pack');
    this.files = join(folder, IN_CHECKPOINTS.files);
    this.git = new Git({ PATH: searchPath, GIT_DIR: this.repository });
  }

  /** Queues a blob. It is on the disk after `flush`. */
  addBlob(bytes: Buffer, id = blobId(bytes)): Content {
    this.queue.push(Buffer.from(`blob\ndata ${bytes.length}\n`), bytes);
    this.queuedBytes += bytes.length + 100;
    return { id, size: bytes.length };
  }

  /** Stores the content of a file, of any size. */
  async addBytes(bytes: Buffer): Promise<Content> {
    if (bytes.length < LARGE_BYTES) return this.addBlob(bytes);
    const draft = this.draftPath();
    writeFileSync(draft, bytes, { mode: 0o600 });
    return this.publish(draft);
  }

  /** Stores an open file, and closes it. `known` is an id that is stored already, and likely the same. */
  addFile({ descriptor, size }: { descriptor: number; size: number }, known?: string): Content | Promise<Content> {
    if (size >= LARGE_BYTES) return this.addLargeFile(descriptor).finally(() => closeSync(descriptor));
    try {
      const buffer = Buffer.allocUnsafe(size);
      const bytes = buffer.subarray(0, readSync(descriptor, buffer, 0, size, 0));
      const id = blobId(bytes);
      return id === known ? { id, size: bytes.length } : this.addBlob(bytes, id);
    } finally {
      closeSync(descriptor);
    }
  }

  /** Whether a caller that adds many blobs should wait for `drain`. */
  get isCongested(): boolean {
    return this.queuedBytes >= CHUNK_BYTES;
  }

  async drain(): Promise<void> {
    if (this.queue.length === 0) return;
    this.prepare();
    this.importer ??= this.startImport();
    const { stdin } = this.importer.child;
    const chunk = Buffer.concat(this.queue);
    [this.queue, this.queuedBytes] = [[], 0];
    // A failure shows in the importer's status.
    await new Promise((sent) => stdin?.write(chunk, sent));
  }

  /** Resolves once all that was added would survive a power cut. */
  async flush(): Promise<void> {
    await this.drain();
    const { importer } = this;
    this.importer = undefined;
    importer?.child.stdin?.end();
    const result = await importer?.result;
    if (result && result.status !== 0) throw new GitFailure(IMPORT, result);
    if (result) syncPath(this.packs);
    if (this.hasNewFiles) syncPath(this.files);
    this.hasNewFiles = false;
  }

  /** Ends an import that an error has cut short. */
  async close(): Promise<void> {
    this.importer?.child.kill('SIGKILL');
    await this.importer?.result;
  }

  /** Where large content lies. `undefined` for a blob. */
  pathOf({ id, size }: Content): string | undefined {
    return size >= LARGE_BYTES ? join(this.files, id) : undefined;
  }

  async read(content: Content): Promise<Buffer> {
    const path = this.pathOf(content);
    return path ? readFile(path) : ((await this.readBlobs([content.id]))[0] as Buffer);
  }

  /** Each item in turn, with its bytes unless it is large. */
  async *readEach<T>(items: T[], contentOf: (item: T) => Content): AsyncGenerator<[T, Buffer | undefined][]> {
    const fetch = async (start: number): Promise<[T, Buffer | undefined][]> => {
      let end = start;
      for (let bytes = 0; end < items.length && bytes < BATCH_BYTES; end++)
        bytes += (contentOf(items[end] as T).size % LARGE_BYTES) + 2000;
      const batch = items.slice(start, end);
      const small = batch.map(contentOf).filter(({ size }) => size < LARGE_BYTES);
      const blobs = (await this.readBlobs(small.map(({ id }) => id))).reverse();
      return batch.map((item) => [item, contentOf(item).size < LARGE_BYTES ? blobs.pop() : undefined]);
    };
    for (let done = 0; done < items.length; ) {
      const batch = await fetch(done);
      done += batch.length;
      yield batch;
    }
  }

  async readBlobs(ids: string[]): Promise<Buffer[]> {
    if (ids.length === 0) return [];
    await this.flush();
    const { stdout } = await this.git.attempt(['cat-file', '--batch', '--buffer'], `${ids.join('\n')}\n`);
    const blobs = parseBatch(stdout);
    if (blobs.length === ids.length) return blobs;
    throw this.damaged();
  }

  damaged(): SandyError {
    return new SandyError(
      'damaged_record',
      `The checkpoints in ${this.folder} are damaged.`,
      'Delete that directory to start afresh. Copy the work of any task out first, since it could no longer be applied.',
    );
  }

  prepare(): void {
    if (existsSync(join(this.repository, 'refs'))) return;
    const files = { HEAD: 'ref: refs/heads/none\n', config: '[core]\n\tbare = true\n' };
    createFolder(this.repository, files, join(this.folder, IN_CHECKPOINTS.scratch));
    for (const name of ['objects/pack', 'refs']) makeFolder(join(this.repository, name));
    for (const name of ['objects', '.']) syncPath(join(this.repository, name));
  }

  /** An import that was cut short leaves its pack's `.keep` file, and git then refuses to import the same content. */
  private startImport(): ReturnType<Git['start']> {
    for (const name of namesIn(this.packs)) if (name.endsWith('.keep')) removeTree(join(this.packs, name));
    return this.git.start(IMPORT);
  }

  private async addLargeFile(descriptor: number): Promise<Content> {
    const draft = this.draftPath();
    await copyFile(untrusted.pathOfOpenFile(descriptor), draft, constants.COPYFILE_FICLONE);
    await chmod(draft, 0o600);
    return this.publish(draft);
  }

  /** The copy is hashed, and not the original, which may change meanwhile. */
  private async publish(draft: string): Promise<Content> {
    const file = await open(draft);
    try {
      const { size } = await file.stat();
      if (size < LARGE_BYTES) return this.addBlob(await file.readFile());
      const hash = createHash('sha1').update(`blob ${size}\0`);
      for await (const chunk of createReadStream(draft, { highWaterMark: LARGE_BYTES })) hash.update(chunk);
      const id = hash.digest('hex');
      if (existsSync(join(this.files, id))) return { id, size };
      await file.sync();
      makeFolder(this.files);
      renameSync(draft, join(this.files, id));
      this.hasNewFiles = true;
      return { id, size };
    } finally {
      await file.close();
      await rm(draft, { force: true });
    }
  }

  private draftPath(): string {
    makeFolder(join(this.folder, IN_CHECKPOINTS.scratch));
    return join(this.folder, IN_CHECKPOINTS.scratch, scratchName());
  }
}

/** The objects in the output of `git cat-file --batch`, up to the first that is missing or cut short. */
export function parseBatch(output: Buffer): Buffer[] {
  const objects: Buffer[] = [];
  for (let at = 0; at < output.length; ) {
    const start = output.indexOf(10, at) + 1;
    const size = Number(output.toString('latin1', at, start - 1).split(' ')[2]);
    if (start === 0 || !(start + size < output.length)) break;
    objects.push(output.subarray(start, start + size));
    at = start + size + 1;
  }
  return objects;
}
