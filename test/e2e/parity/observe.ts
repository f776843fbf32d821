// What can be seen of a project from the host after a job.
import { createHash } from 'node:crypto';
import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { World } from '../../lab/index.ts';

export interface State {
  /** By path: its type, whether it is executable, and its content. */
  files: Record<string, string>;
  /** Of the repository, each worktree and each submodule: its refs, with their commit ids, and its status. */
  git: string[];
}

const DESCRIBE_GIT = `
  describe() {
    echo "== $PWD"
    git for-each-ref --format='%(refname) %(objectname) %(subject)'
    git log -1 --format='HEAD %H %D'
    git stash list --format='%gd %T'
    git status --porcelain --untracked-files=all
  }
  git worktree list --porcelain | sed -n 's/^worktree //p' | sort | while read -r tree; do
    cd "$tree"
    describe
    git submodule foreach --quiet --recursive 'git log -1 --format="submodule $displaypath %H"; git status --porcelain'
  done
  git fsck --no-dangling --no-progress`;

/** Of a folder or file whose name is in `generated`, only that it exists is recorded. */
export async function observe(w: World, project: string, generated: readonly string[]): Promise<State> {
  const { code, stdout, stderr } = await w.run(['bash', '-eo', 'pipefail', '-c', DESCRIBE_GIT], { cwd: project });
  const files: State['files'] = {};
  const visit = (path: string): void => {
    for (const name of readdirSync(join(project, path)).sort()) {
      const file = join(project, path, name);
      const stats = lstatSync(file);
      const key = join(path, name);
      if (name === '.git' || generated.includes(name)) files[key] = 'present';
      else if (stats.isSymbolicLink()) files[key] = `link to ${withoutHome(w, readlinkSync(file))}`;
      else if (stats.isDirectory()) {
        files[key] = 'folder';
        visit(key);
      } else files[key] = `${stats.mode & 0o100 ? 'program' : 'file'} ${summary(w, file)}`;
    }
  };
  visit('');
  return { files, git: withoutHome(w, `${stdout}${code === 0 ? '' : `git failed: ${stderr}`}`).split('\n') };
}

/** Each run has a home of its own. */
export function withoutHome(w: World, text: string): string {
  return text.replaceAll(w.home, '~');
}

/** A short file is shown whole, so that a failure can be read. */
function summary(w: World, file: string): string {
  const text = withoutHome(w, readFileSync(file, 'latin1'));
  return text.length < 2000 ? text : createHash('sha256').update(text).digest('hex');
}
