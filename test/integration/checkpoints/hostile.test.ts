import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { picture, project, REPOSITORY } from './kit.ts';

/** git's own commands refuse to make these, so the objects are written by hand. */
const FORGE = `
  blob() { printf %s "$1" | git hash-object -w --stdin; }
  entry() { printf '%s %s\\0' "$1" "$2"; printf "$(sed 's/../\\\\x&/g' <<<"$3")"; }
  tree() { entry "$@" | git hash-object -w -t tree --literally --stdin; }
  commit() { git update-ref HEAD $(git commit-tree -p HEAD -m Work "$1"); }
  hidden() { old=$(git rev-parse HEAD^{tree}); commit "$1"; commit $old; }
  hooks() { tree 40000 hooks $(tree 100755 post-checkout $(blob 'touch ran')); }
  loose() { echo .git/objects/\${1:0:2}/\${1:2}; }
`;
const SPELLINGS = ['.git', '.GIT', '.git.', '.git ', 'GIT~1', '.g\u200cit', '.git::$INDEX_ALLOCATION', '..'];

async function expectRefusal(work: string, cause: RegExp, commands: string[][]) {
  const p = project();
  const task = await p.task();
  task.sh(`${FORGE} echo fine >fine.txt; ${work}`);
  const before = picture(p.cwd, { withGit: true });
  for (const command of commands) {
    expect(await task.sandy(...command)).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
    expect(picture(p.cwd, { withGit: true })).toEqual(before);
  }
  expect((await task.sandy('--apply', '--yes', 'fine.txt')).code).toBe(0);
  expect(p.sh('git status --porcelain')).toBe('?? fine.txt');
  return { p, task };
}

test.each([
  ...SPELLINGS.map((name) => [`${name} in a commit`, `hidden $(tree 40000 '${name}' $(hooks))`, /malformed/]),
  ...['.GIT', '.g\u200cit', 'git~1'].map((name) => [
    `${name} among the files`,
    `mkdir -p src/${name}; touch src/${name}/config`,
    /git directory/,
  ]),
  ['.gitmodules as a link', 'hidden $(tree 120000 .gitmodules $(blob /etc/passwd))', /malformed/],
  [
    'a submodule named ..',
    `hidden $(tree 100644 .gitmodules $(blob $'[submodule "../../hooks"]\\npath=x\\nurl=./x'))`,
    /malformed/,
  ],
  [
    'a submodule whose URL is an option',
    `hidden $(tree 100644 .gitmodules $(blob $'[submodule "x"]\\npath=x\\nurl=-upayload'))`,
    /malformed/,
  ],
  [
    'a link and a directory of one name',
    'hidden $({ entry 120000 x $(blob .git); entry 40000 x $(hooks); } | git hash-object -w -t tree --literally --stdin)',
    /malformed/,
  ],
  [
    'a tree bomb',
    `t=$(tree 100644 f $(blob x)); for n in $(seq 12); do t=$(for k in $(seq 0 9); do entry 40000 d$k $t; done | git hash-object -w -t tree --stdin); done; hidden $t`,
    /more than 3,000,000 paths/,
  ],
  [
    'deep nesting',
    't=$(tree 100644 f $(blob x)); for n in $(seq 110); do t=$(tree 40000 d $t); done; hidden $t',
    /nested more than 100/,
  ],
  ['a huge commit', 'head -c 5000000 /dev/zero | tr "\\0" x | git commit -q --allow-empty -F -', /too large/],
  [
    'a huge blob',
    `id=${'1'.repeat(40)}; mkdir .git/objects/11; node -e 'process.stdout.write(zlib.deflateSync("blob 9000000000\\0" + "x".repeat(99)))' >$(loose $id); hidden $(tree 100644 f $id)`,
    /too large|malformed/,
  ],
  [
    'an object that is not what its id says',
    'good=$(blob good); cp -f $(loose $(blob evil)) $(loose $good); hidden $(tree 100644 f $good)',
    /malformed/,
  ],
  ['a missing object', `hidden $(tree 100644 f ${'2'.repeat(40)})`, /malformed/],
  [
    'a bad commit behind a forged shallow file',
    'hidden $(tree 40000 .git $(hooks)); git rev-parse HEAD >.git/shallow',
    /malformed/,
  ],
  [
    'a bad commit behind a forged remote branch',
    'hidden $(tree 40000 .git $(hooks)); git update-ref refs/remotes/origin/main HEAD',
    /malformed/,
  ],
] as [string, string, RegExp][])('%s is refused, whatever is agreed to', async (_name, work, cause) => {
  await expectRefusal(work, cause, [['--apply', '--yes', '--accept-protected'], ['--branch']]);
});

test.each([
  ['a workflow', 'mkdir -p .github/workflows; echo x >.github/workflows/ci.yml', /\.github\/workflows\/ci\.yml/],
  ["sandy's settings", 'mkdir .sandy; echo SANDY_SSH=agent >.sandy/config', /\.sandy\/config/],
  ['a path that only a commit has', 'hidden $(tree 100644 .envrc $(blob payload))', /\.envrc/],
  ['a path that is only staged', 'git update-index --add --cacheinfo 100644,$(blob payload),.envrc', /\.envrc/],
  [
    'a path on another branch',
    'git switch -qc side; echo x >.envrc; git add .envrc; git commit -qm X; git switch -q main',
    /\.envrc/,
  ],
  [
    'a new submodule',
    `git update-index --add --cacheinfo 160000,${'3'.repeat(40)},x; printf '[submodule "x"]\\npath=x\\nurl=../x\\n' >.gitmodules`,
    /\.gitmodules/,
  ],
  ['a link that leads out', 'ln -s ../../.ssh src/keys', /leads out/],
  ['a link that leads out by way of another', 'ln -s . here; ln -s here/.. up', /up is a symlink that leads out/],
  ['a link into .git', 'ln -s .git/hooks hooks', /into a git directory/],
  ['a file swapped for a link', 'ln -sf /etc/passwd a.txt', /a\.txt is a symlink that leads out/],
  ['a link that only a commit has', 'hidden $(tree 120000 keys $(blob ../.ssh))', /keys is a symlink to/],
  ['a bare repository', 'git init -q --bare src/bare', /a repository, whose config/],
  ['a setuid program', 'cp a.txt tool; chmod 4755 tool', /setuid/],
])('%s needs a consent of its own', async (_name, work, cause) => {
  const { task } = await expectRefusal(work, cause, [['--apply', '--yes']]);
  expect(await task.sandy('--apply', '--yes', '--accept-protected')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(cause),
  });
});

test('nothing is written through a link that the workspace has in place of a directory', async () => {
  const p = project();
  const task = await p.task();
  task.sh('echo evil >src/evil.c');
  p.sh('mkdir ../outside; rm -r src; ln -s ../outside src');
  expect((await task.sandy('--apply', '--yes', '--accept-protected')).stderr).toContain(
    'src is a directory on one side',
  );
  expect(p.sh('ls ../outside')).toBe('');
});

test("no hook, setting, replacement or alternate of the task's runs or comes along", async () => {
  const other = project(`${REPOSITORY} echo private >secret; git add -A; git commit -qm Private`, undefined, 'other');
  const p = project(REPOSITORY, other.w);
  const task = await p.task();
  const mark = join(p.w.home, 'ran');
  task.sh(`echo two >a.txt; git commit -qam Two; git replace HEAD HEAD~; git tag main
    mkdir sub; (cd sub; git init -q; echo x >x; git add x; git commit -qm X; git config core.fsmonitor 'touch ${mark}')
    echo '* filter=x diff=x merge=x' >.gitattributes
    for key in core.fsmonitor core.pager filter.x.clean diff.x.textconv merge.x.driver; do git config $key 'touch ${mark}'; done
    for hook in reference-transaction post-index-change; do printf '#!/bin/sh\\ntouch ${mark}' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done`);
  const config = p.sh('cat .git/config; ls .git/hooks');

  for (const command of [['--diff'], ['--branch'], ['--apply', '--yes'], ['--refresh']])
    expect((await task.sandy(...command)).code).toBe(0);
  expect(p.sh('git status >/dev/null; git -C sub status >/dev/null; cat .git/config; ls .git/hooks')).toBe(config);
  expect(p.sh('git replace -l; git tag; git log -1 --format=%s')).toBe('Two');
  expect(existsSync(mark)).toBe(false);

  task.sh(
    `echo ${other.cwd}/.git/objects >.git/objects/info/alternates; echo ${other.sh('git rev-parse HEAD')} >.git/refs/heads/stolen`,
  );
  expect((await task.sandy('--apply', '--yes')).stderr).toContain('malformed');
});

test("a forged base cannot drop the user's commits", async () => {
  const { p } = await expectRefusal(
    'root=$(git commit-tree -m Forged HEAD^{tree}); git replace --graft $root HEAD 2>&1; git update-ref HEAD $root',
    /rewritten/,
    [['--apply', '--yes']],
  );
  expect(p.sh('git log --format=%s')).toBe('First');
});
