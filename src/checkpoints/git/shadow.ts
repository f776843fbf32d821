// A repository from a checkpoint, rebuilt in scratch space with nothing but its objects, refs and index. git runs here,
// and never where an agent has written a config or a hook.
import { fstatSync, mkdirSync, openSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import * as untrusted from '../../untrusted/index.ts';
import type { GitSetting } from '../../workspace/git/config.ts';
import type { CheckpointStore } from '../store.ts';
import { below, type Entry, isFolder, type Slot } from '../trees.ts';
import { unpack } from '../unpack.ts';
import type { Git } from './program.ts';
import { joinRecords, splitRecords } from './records.ts';
import { type Refs, type Repository, refFiles, textOf } from './repositories.ts';
import { borrowObjects, formatOf, newRepository, type ScratchRepository } from './scratch.ts';

/** By path: `MODE ID STAGE` for each of its stages, and whether it has the skip-worktree bit. */
export type Index = Map<string, { stages: string[]; skipsWorkTree: boolean }>;

const INDEX = /^(index|sharedindex\.[0-9a-f]+)$/;
const REFS = /^(HEAD|packed-refs|shallow|refs|reftable|logs)(\/|$)/;
const OBJECTS = /^([0-9a-f]{2}(\/[0-9a-f]+)?|pack\/[\w-]+\.(pack|idx))$/;

export class Shadow {
  readonly git: Git;
  readonly scratch: ScratchRepository;
  readonly format: GitSetting[];
  readonly repository: Repository;
  private readonly store: CheckpointStore;
  private readonly tree: Entry;
  /** Where the repository's own part lies in scratch space. */
  private readonly ownDir: string;
  private readonly parts = new Set<string>();

  private constructor(store: CheckpointStore, tree: Entry, repository: Repository, format: GitSetting[]) {
    this.store = store;
    this.tree = tree;
    this.repository = repository;
    this.format = format;
    this.scratch = newRepository(store, [...format, ['core.logAllRefUpdates', 'true']]);
    const isLinked = repository.gitDir !== repository.commonDir;
    this.ownDir = join(this.scratch.gitDir, isLinked ? 'worktrees/own' : '');
    this.git = this.scratch.git.with({ GIT_DIR: this.ownDir });
    if (!isLinked) return;
    mkdirSync(this.ownDir, { recursive: true });
    writeFileSync(join(this.ownDir, 'commondir'), '../..\n');
    writeFileSync(join(this.ownDir, 'HEAD'), 'ref: refs/heads/main\n');
  }

  static async of(store: CheckpointStore, tree: Entry, repository: Repository): Promise<Shadow> {
    const config = await textOf(store, store.trees.at(tree, below(repository.commonDir, 'config')));
    return new Shadow(store, tree, repository, formatOf(config));
  }

  get objectsDir(): string {
    return join(this.scratch.gitDir, 'objects');
  }

  /** `alsoOf` adds the objects that the repository had in another tree. */
  async addObjects({ alsoOf }: { alsoOf?: Shadow } = {}): Promise<this> {
    const { objects } = this.store;
    const all = [this, ...(alsoOf ? [alsoOf] : [])].flatMap((it) => it.plain(it.objectsEntry(), OBJECTS));
    const entries = all.filter(([path]) => this.isNew(`objects/${path}`));
    for (const [path, entry] of entries) {
      if (isFolder(entry)) mkdirSync(join(this.objectsDir, path));
      else if (objects.pathOf(entry)) symlinkSync(objects.pathOf(entry) ?? '', join(this.objectsDir, path));
    }
    const small = entries.filter(([, entry]) => entry.kind === 'file' && !objects.pathOf(entry));
    await unpack(this.store, small, this.objectsDir);
    return this;
  }

  /** Follows its alternates to other repositories of the host. `origin` is where its own objects really lie. */
  async addAlternates(origin: string): Promise<void> {
    const text = await textOf(this.store, this.store.trees.at(this.objectsEntry(), 'info/alternates'));
    const lines = text.split('\n').filter((line) => line && !line.startsWith('#'));
    borrowObjects(
      this.scratch,
      lines.map((line) => resolve(origin, line)),
    );
  }

  /** Makes its history end where that of another does. */
  async addShallowOf({ tree, repository }: Shadow): Promise<void> {
    const text = await textOf(this.store, this.store.trees.at(tree, below(repository.commonDir, 'shallow')));
    writeFileSync(join(this.scratch.gitDir, 'shallow'), text);
  }

  async addRefs(): Promise<this> {
    if (!this.isNew('refs')) return this;
    for (const [source, target] of this.folders())
      await unpack(this.store, this.plain(this.store.trees.at(this.tree, source), REFS), target);
    return this;
  }

  async refs(): Promise<Refs> {
    const { trees } = this.store;
    const { gitDir, commonDir } = this.repository;
    if (this.format.some(([, value]) => value === 'reftable')) return this.refsFromGit();
    const shared = await refFiles(this.store, trees.at(this.tree, commonDir));
    if (gitDir === commonDir) return shared;
    shared.delete('HEAD');
    return new Map([...shared, ...(await refFiles(this.store, trees.at(this.tree, gitDir)))]);
  }

  /** `undefined` if git cannot read it. */
  async index(): Promise<Index | undefined> {
    const source = this.store.trees.at(this.tree, this.repository.gitDir);
    if (this.isNew('index')) await unpack(this.store, this.plain(source, INDEX), this.ownDir);
    const list = (): ReturnType<Git['attempt']> => this.git.attempt(['ls-files', '-z', '--stage', '-t']);
    let result = await list();
    // A sparse index has whole directories as entries, which git expands from their trees.
    if (result.status !== 0 || result.stderr) result = await this.addObjects().then(list);
    if (result.status !== 0) return undefined;
    const index: Index = new Map();
    for (const record of splitRecords(result.stdout)) {
      const tab = record.indexOf('\t');
      const path = record.slice(tab + 1);
      const stages = [...(index.get(path)?.stages ?? []), record.slice(2, tab)];
      index.set(path, { stages, skipsWorkTree: record.startsWith('S') });
    }
    return index;
  }

  /** After `index`. A path with no entry is removed. */
  async updateIndex(changes: [path: string, entry: ReturnType<Index['get']>][]): Promise<void> {
    if (changes.length === 0) return;
    const none = '0'.repeat(this.format.some(([, value]) => value === 'sha256') ? 64 : 40);
    const removals = changes.map(([path]) => `0 ${none} 0\t${path}`);
    const additions = changes.flatMap(([path, entry]) => entry?.stages.map((stage) => `${stage}\t${path}`) ?? []);
    await this.git.run(['update-index', '-z', '--replace', '--index-info'], joinRecords([...removals, ...additions]));
    const skipping = changes.flatMap(([path, entry]) => (entry?.skipsWorkTree ? path : []));
    if (skipping.length > 0)
      await this.git.run(['update-index', '-z', '--skip-worktree', '--stdin'], joinRecords(skipping));
  }

  /** What git has changed in the refs and the index, as paths of the tree. */
  async changes(): Promise<[string, Slot][]> {
    const { trees, objects } = this.store;
    const changes: [string, Slot][] = [];
    for (const [source, folder] of this.folders()) {
      const isOwnIndex = (path: string): boolean =>
        this.parts.has('index') && folder === this.ownDir && INDEX.test(path);
      const isHeld = (path: string): boolean => isOwnIndex(path) || (this.parts.has('refs') && REFS.test(path));
      const before = new Map(trees.entries(trees.at(this.tree, source), (name) => name !== 'objects'));
      const present = filesBelow(folder).filter(isHeld);
      for (const path of present) {
        const file = untrusted.systemPath(join(folder, path));
        const descriptor = openSync(file, 'r');
        const old = before.get(path);
        const content = await objects.addFile({ descriptor, size: fstatSync(descriptor).size }, old?.id);
        if (content.id !== old?.id)
          changes.push([below(source, path), { kind: 'file', mode: old?.mode ?? 0o644, ...content }]);
      }
      const kept = new Set(present);
      for (const [path, { kind }] of before)
        if (kind === 'file' && isHeld(path) && !kept.has(path)) changes.push([below(source, path), undefined]);
    }
    return changes;
  }

  private async refsFromGit(): Promise<Refs> {
    await this.addRefs();
    await this.addObjects();
    const listed = await this.git.attempt(['for-each-ref', '--format=%(objectname) %(refname)']);
    const refs: Refs = new Map(
      [...String(listed.stdout).matchAll(/^(\w+) (.+)$/gm)].map(([, id = '', name = '']) => [name, id]),
    );
    const ask = async (...args: string[]): Promise<string> => String((await this.git.attempt(args)).stdout).trim();
    const branch = await ask('symbolic-ref', '--quiet', 'HEAD');
    return refs.set('HEAD', branch ? `ref: ${branch}` : await ask('rev-parse', '--quiet', '--verify', 'HEAD'));
  }

  private objectsEntry(): Slot {
    return this.store.trees.at(this.tree, below(this.repository.commonDir, 'objects'));
  }

  private folders(): Map<string, string> {
    const { gitDir, commonDir } = this.repository;
    return new Map([
      [commonDir, this.scratch.gitDir],
      [gitDir, this.ownDir],
    ]);
  }

  /** No link, which could lead git anywhere, and modes that let it write. */
  private plain(folder: Slot, wanted: RegExp): [string, Entry][] {
    const { trees } = this.store;
    const names = [...trees.list(folder)].filter(([name]) => wanted.test(name) || wanted.test(`${name}/x.pack`));
    return names
      .flatMap(([name, entry]) => [
        [name, entry] as const,
        ...trees.entries(entry).map(([path, it]) => [below(name, path), it] as const),
      ])
      .filter(([path, { kind }]) => (kind === 'file' || kind === 'folder') && wanted.test(path))
      .map(([path, entry]) => [path, { ...entry, mode: 0o700 }]);
  }

  private isNew(part: string): boolean {
    return !this.parts.has(part) && this.parts.add(part).size > 0;
  }
}

function filesBelow(folder: string, prefix = ''): string[] {
  const paths: string[] = [];
  untrusted.statEach(join(folder, prefix), (name, stats) => {
    const path = below(prefix, name);
    if (stats.isFile()) paths.push(path);
    else if (path !== 'objects' && path !== 'worktrees') paths.push(...filesBelow(folder, path));
  });
  return paths;
}
