// Asks git what it ignores, in a scratch repository that has copies of the ignore files and the index.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unless } from '../../shared/errors.ts';
import { DEPENDENCY_FOLDERS } from '../../shared/output-folders.ts';
import * as untrusted from '../../untrusted/index.ts';
import { gitFolderOf, verifiedCommonFolder } from '../../workspace/git/folders.ts';
import type { CheckpointStore } from '../store.ts';
import type { Found, Question } from '../survey.ts';
import { nameOf } from '../trees.ts';
import { joinRecords, splitRecords } from './records.ts';
import { ownerOf, type Repository } from './repositories.ts';
import { formatOf, newRepository } from './scratch.ts';

const MAX_INDEX_BYTES = 512 << 20;

/** The paths that git ignores and tracks nothing in. Directories of dependencies count as ignored. */
export async function ignoredAmong(
  store: CheckpointStore,
  root: string,
  questions: Question<Pick<Found, 'path' | 'name' | 'kind'>>[],
): Promise<string[]> {
  const ignored: string[] = [];
  for (const workTree of new Set(questions.map((it) => it.workTree))) {
    const asked = questions.filter((it) => it.workTree === workTree).map(({ found }) => found);
    const prefix = workTree && `${workTree}/`;
    const paths = asked.map(({ path, kind }) => path.slice(prefix.length) + (kind === 'folder' ? '/' : ''));
    const answer = await ask(store, join(root, workTree), paths);
    const fallback = asked.filter(({ name }) => DEPENDENCY_FOLDERS.has(name)).map(({ path }) => path);
    ignored.push(...(answer?.map((path) => prefix + path) ?? fallback));
  }
  return ignored;
}

/** The same for files, each judged by the innermost of `repositories` that has it. */
export function ignoredFiles(
  store: CheckpointStore,
  root: string,
  repositories: Repository[],
  paths: string[],
): Promise<string[]> {
  const questions = paths.map((path) => ({
    found: { path, name: nameOf(path), kind: 'file' as const },
    workTree: ownerOf(repositories, path)?.workTree ?? '',
  }));
  return ignoredAmong(store, root, questions);
}

/** `undefined` when git cannot tell, as with a damaged index. */
async function ask(store: CheckpointStore, workTree: string, paths: string[]): Promise<string[] | undefined> {
  const gitDir = gitFolderOf(workTree)?.path;
  const common = gitDir && verifiedCommonFolder(gitDir);
  const scratch = newRepository(store, formatOf((common && untrusted.textAt(join(common, 'config'))) ?? '', false));
  const excluded = (common && untrusted.textAt(join(common, 'info/exclude'))) ?? '';
  writeFileSync(join(scratch.gitDir, 'info/exclude'), `${[...DEPENDENCY_FOLDERS].join('/\n')}/\n${excluded}`);
  for (const { name, kind } of (gitDir && untrusted.entriesAt(gitDir)) || []) {
    const path = join(gitDir ?? '', name);
    if (kind !== 'file' || !/^(shared)?index(\.[0-9a-f]+)?$/.test(name)) continue;
    if ((untrusted.statAt(path)?.size ?? 0) > MAX_INDEX_BYTES) return undefined;
    const bytes = unless(['EACCES'], () => untrusted.readFile('/', path.slice(1), MAX_INDEX_BYTES));
    writeFileSync(join(scratch.gitDir, name), bytes ?? '');
  }
  const folders = paths.flatMap((path) => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index)));
  for (const folder of new Set(['', ...folders])) {
    const made = unless(['ENAMETOOLONG'], () => {
      mkdirSync(untrusted.systemPath(join(scratch.workTree, folder)), { recursive: true });
      const rules = untrusted.textAt(join(workTree, folder, '.gitignore'));
      if (rules) writeFileSync(untrusted.systemPath(join(scratch.workTree, folder, '.gitignore')), rules);
      return true;
    });
    if (!made) return undefined;
  }
  // Without the `./`, a name that starts with a colon would be read as pathspec magic.
  const input = joinRecords(paths.map((path) => `./${path.replace(/\/$/, '')}`));
  const { status, stdout } = await scratch.git.attempt(['check-ignore', '-z', '--stdin'], input);
  return status > 1 ? undefined : splitRecords(stdout).map((path) => path.slice(2));
}
