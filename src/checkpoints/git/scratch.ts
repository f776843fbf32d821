import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gitConfigText } from '../../shared/git/config-text.ts';
import { type GitSetting, parseGitConfig, valuesOf } from '../../workspace/git/config.ts';
import type { CheckpointStore } from '../store.ts';
import type { Git } from './program.ts';

/** An empty repository with an empty work tree, which lasts until the store is closed. */
export interface ScratchRepository {
  gitDir: string;
  workTree: string;
  git: Git;
}

const SETTINGS: GitSetting[] = [
  ['core.repositoryFormatVersion', '1'],
  ['core.hooksPath', '/dev/null'],
  // The store has its own copy of whatever is kept.
  ['core.fsync', 'none'],
  ['core.commitGraph', 'false'],
  // Names that Windows would misread are ordinary here. Those that stand for `.git` are refused elsewhere.
  ['core.protectNTFS', 'false'],
  ['sparse.expectFilesOutsideOfPatterns', 'true'],
];

/** All that is taken from a repository's config: how it stores its objects and, with `refs`, its references. */
export function formatOf(config: string, refs = true): GitSetting[] {
  const { settings } = parseGitConfig(config);
  const known: GitSetting[] = [
    ['extensions.objectformat', 'sha256'],
    ['extensions.refstorage', 'reftable'],
  ];
  return known.slice(0, refs ? 2 : 1).filter(([key, value]) => valuesOf(settings, key).at(-1) === value);
}

export function newRepository(store: CheckpointStore, settings: GitSetting[] = []): ScratchRepository {
  const folder = store.scratchFolder();
  const [gitDir, workTree] = [join(folder, 'git'), join(folder, 'work')];
  for (const name of ['objects/pack', 'objects/info', 'refs', 'info'])
    mkdirSync(join(gitDir, name), { recursive: true });
  mkdirSync(workTree);
  writeFileSync(join(gitDir, 'HEAD'), 'ref: refs/heads/main\n');
  writeFileSync(join(gitDir, 'config'), gitConfigText([...SETTINGS, ...settings]));
  return { gitDir, workTree, git: store.objects.git.with({ GIT_DIR: gitDir, GIT_WORK_TREE: workTree }) };
}

/** Lets a scratch repository read the objects of other repositories. */
export function borrowObjects({ gitDir }: ScratchRepository, objectFolders: string[]): void {
  // In quotes a path may hold a line break.
  const quoted = objectFolders.map((path) => `"${path.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"\n`);
  writeFileSync(join(gitDir, 'objects/info/alternates'), quoted.join(''));
}
