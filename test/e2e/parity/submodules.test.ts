import { parity, serveRepositories } from './kit.ts';

parity({
  files: {
    'main.c': '#include "vendor/lib/version.h"\n',
    '.githooks/commit-msg': '#!/bin/sh\necho "Checked-by: hook" >>"$1"\n',
    '.gitignore': '.worktrees\n',
  },
  serve: (w) =>
    serveRepositories(w, {
      lib: 'for n in 1 2; do echo "#define VERSION $n" >version.h; git add -A; git commit -qm "Version $n"; git tag v$n; done',
    }),
  setUp: `
    git config core.hooksPath .githooks
    git submodule add -q https://git.example.com/lib.git vendor/lib
    git -C vendor/lib checkout -q v1; git add -A; git commit -qm 'Add the library'
    git worktree add -q .worktrees/hosts -b hosts`,
  jobs: [
    {
      name: 'the status is clean',
      run: 'git status --short; git submodule status',
      prints: /^ \w{40} vendor\/lib \(v1\)\n$/,
    },
    {
      name: "a commit is made in the host's worktree",
      run: 'cd .worktrees/hosts; echo a >a; git add a; git commit -qm A; git log -1 --format=%B',
      prints: /^A\nChecked-by: hook\n/,
    },
    {
      name: 'the submodule moves to another version',
      run: 'git -C vendor/lib fetch -q; git -C vendor/lib checkout -q v2; git commit -qam "Take version 2"; cat vendor/lib/version.h',
      prints: /VERSION 2/,
    },
    {
      name: 'the submodule follows a checkout',
      run: 'for to in HEAD~ main; do git checkout -q $to; git submodule update -q --init --recursive; cat vendor/lib/version.h; done',
      prints: /VERSION 1\n.*VERSION 2\n/,
    },
    {
      name: 'a new worktree is added and committed in',
      run: 'git worktree add -q .worktrees/new -b new; cd .worktrees/new; echo b >b; git add -A; git commit -qm B; git show --stat --format=%B',
      prints: /^B\nChecked-by: hook\n[\s\S]* 1 file changed/,
    },
    {
      name: "the sandbox's worktree is committed in",
      onHost: true,
      run: 'cd .worktrees/new; echo c >>b; git commit -qam C; git log -1 --format=%B',
      prints: /^C\nChecked-by: hook\n/,
    },
    {
      name: "both worktrees' branches are merged",
      run: 'git merge -q --no-edit new; git merge -q --no-edit hosts; cat a b',
      prints: /^a\nb\nc\n$/,
    },
    {
      name: 'a commit is made in the submodule',
      run: 'cd vendor/lib; git switch -qc fix; echo "// fixed" >>version.h; git commit -qam Fix; cd ../..; git status --short',
      prints: /^ M vendor\/lib\n$/,
    },
    {
      name: 'the submodule is put back, and a worktree is removed',
      onHost: true,
      run: 'git submodule update -q; git worktree remove .worktrees/hosts; git status --short; git -C vendor/lib log -1 --format=%s fix',
      prints: /^Fix\n$/,
    },
  ],
});
