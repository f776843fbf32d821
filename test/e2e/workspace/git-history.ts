import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { World } from '../../lab/index.ts';

/** With fixed dates, equal work gives equal commit ids. */
export const FIXED = `export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000' GIT_EDITOR=true`;

/** What is on `main` at launch. `secret.txt` is for SANDY_HIDE. */
export const PROTECTED = {
  '.nvmrc': '20\n',
  '.github/workflows/ci.yml': 'a\nb\nc\nd\ne\nf\ng\n',
  '.github/workflows/old.yml': 'old\n',
  '.vscode/settings.json': '{}\n',
  '.claude/commands/ship.md': 'ship\n',
  'secret.txt': 'hush\n',
};

/** Each branch starts from `main`, with one commit for each entry. `null` removes a file. */
const BRANCHES: Record<string, Record<string, string | null>[]> = {
  change: [{ '.nvmrc': '22\n', 'src/a': 'change\n' }, { '.github/workflows/ci.yml': 'A\nb\nc\nd\ne\nf\ng\n' }],
  add: [{ '.envrc': 'new\n', '.github/workflows/new.yml': 'new\n' }, { 'src/added': 'added\n' }],
  remove: [{ '.github/workflows/old.yml': null, 'src/b': null }, { '.vscode/settings.json': null }],
  rival: [{ 'src/rival': 'rival\n' }, { '.nvmrc': '24\n', 'src/more': 'more\n' }],
  merges: [{ '.github/workflows/ci.yml': 'a\nb\nc\nd\ne\nf\nG\n', 'secret.txt': 'rotated\n' }],
  edits: [{ '.github/workflows/old.yml': 'edited\n', 'src/a': 'edits\n' }],
  commands: [
    { '.claude/commands/ship.md': 'faster\n', '.claude/commands/new.md': 'new\n' },
    { '.claude/commands/ship.md': null },
  ],
};
export const BRANCH_NAMES = ['main', ...Object.keys(BRANCHES)];

/** A repository whose branches change, add and remove protected files. It has `main` checked out. */
export function protectedHistory(w: World, name: string): string {
  w.write('.gitconfig', '[user]\nname = Dev\nemail = dev@example.com\n');
  const cwd = w.workspace(name, { git: true, files: { ...PROTECTED, 'src/a': 'a\n', 'src/b': 'b\n', notes: '' } });
  for (const [branch, commits] of Object.entries(BRANCHES)) {
    w.git(cwd, 'switch', '-qc', branch, 'main');
    for (const [index, files] of commits.entries()) {
      for (const [path, content] of Object.entries(files))
        content === null ? rmSync(join(cwd, path)) : w.write(join(cwd, path), content);
      w.git(cwd, 'add', '-A');
      w.git(cwd, 'commit', '-qm', `${branch} ${index}`);
    }
  }
  w.git(cwd, 'switch', '-q', 'main');
  return cwd;
}
