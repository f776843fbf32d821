import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import type { World } from '../../lab/index.ts';
import { FIND_SECRET, inside, leftOut, onBothSides, onHost, prependPath, SECRET, usersMachine } from './kit.ts';

function program(w: World, path: string, body = `echo ${path}`): string {
  return w.write(path, `#!/bin/sh\n${body}\n`, 0o755);
}

test.each(['same', 'mapped'])(
  "with %s paths, programs are found in the user's order, after sandy's own",
  async (paths) => {
    const w = usersMachine();
    w.env.SANDY_PATHS = paths;
    for (const path of [
      'bin/one',
      '.local/bin/one',
      '.local/bin/two',
      'go/bin/two',
      'go/bin/three',
      '.cargo/bin/four',
    ]) {
      program(w, path);
    }
    program(w, 'bin/make');
    program(w, 'last/sed');
    program(w, '.local/bin/claude');
    program(w, 'dotfiles/scripts/five');
    symlinkSync('../dotfiles/scripts/five', join(w.home, 'bin/five'));
    program(w, 'bin/six', `exec "${program(w, 'apps/six/run')}"`);
    prependPath(w, 'bin', '.local/bin', 'go/bin', '.cargo/bin');
    w.env.PATH += `:${w.home}/last`;
    const cwd = w.workspace('app');

    expect(await onBothSides(w, cwd, 'one; two; three; four; five; six; make; echo a | sed s/a/b/')).toBe(
      'bin/one\n.local/bin/two\ngo/bin/three\n.cargo/bin/four\ndotfiles/scripts/five\napps/six/run\nbin/make\nb\n',
    );
    const own = 'claude --version; cp /bin/true ~/go/bin/three; cp /bin/true ~/.local/bin/new; three; new';
    expect((await inside(w, cwd, own)).stdout).toMatch(/^[\d.]+ \(Claude Code\)\n$/);
    expect(await onHost(w, 'three; ls .local/bin')).toBe('go/bin/three\nclaude\none\ntwo\n');
  },
);

test('of a folder on PATH only the programs come along, and the doctor names the rest', async () => {
  const w = usersMachine();
  program(w, 'bin/fine', '. "$(dirname "$0")/common.sh"; TOKEN=$(cat ~/token 2>/dev/null); echo $greeting');
  w.write('bin/common.sh', 'greeting=hello\n');
  program(w, 'bin/deploy', `export DEPLOY_TOKEN=${SECRET}\necho deployed`);
  program(w, '.cargo/bin/cargo-fine');
  program(w, 'projects/tool/bin/tool', 'cat "$(dirname "$0")/../lib/answer"');
  w.write('projects/tool/lib/answer', '42\n');
  for (const path of ['bin/.env', 'bin/notes.txt', 'bin/keys/key', 'projects/tool/.env', '.m2/settings.xml'])
    w.write(path, SECRET);
  w.write('.cargo/credentials.toml', `[registry]\ntoken = "${SECRET}"\n`);
  const server = createServer().listen(join(w.home, 'bin/agent.sock'));
  w.defer(() => server.close());
  prependPath(w, 'bin', '.cargo/bin', 'projects/tool/bin', '.', '.local/share');
  w.write('.local/share/tokens', SECRET);
  const cwd = w.workspace('app');

  expect(await onBothSides(w, cwd, 'fine; cargo-fine; tool')).toBe('hello\n.cargo/bin/cargo-fine\n42\n');
  expect((await inside(w, cwd, `${FIND_SECRET}; ls ~/bin`)).stdout).toBe('common.sh\nfine\n');
  const said = await leftOut(w, cwd);
  expect(said).toMatch(/may hold a credential: .*~\/bin\/deploy/);
  expect(said).toMatch(/not a program: .*~\/bin\/agent\.sock/);
  expect(said).not.toContain('~/bin/fine');
});

test('nothing is mounted that an agent could have chosen, in this workspace or in another', async () => {
  const w = usersMachine();
  const [cwd, other] = [w.workspace('app'), w.workspace('other')];
  program(w, 'private/bin/report', `echo ${SECRET}`);
  w.write('private/lib/data', SECRET);
  program(w, 'bin/fine');
  // The user's own symlinks lead into the workspaces, where the agents then plant theirs.
  symlinkSync(join(cwd, 'node_modules/tool'), join(w.home, 'bin/tool'));
  symlinkSync(join(other, 'node_modules/tool'), join(w.home, 'bin/others'));
  mkdirSync(join(w.home, '.pyenv/versions'), { recursive: true });
  program(w, '.pyenv/shims/snake');
  symlinkSync(join(cwd, 'node_modules/python'), join(w.home, '.pyenv/versions/dev'));
  prependPath(w, 'app/node_modules/.bin', 'bin', '.pyenv/shims');
  w.env.JAVA_HOME = join(cwd, 'node_modules/python');
  const plant = `mkdir node_modules; ln -s ~/private/bin/report node_modules/tool; ln -s ~/private/bin node_modules/.bin
    ln -s ~/private node_modules/python`;
  expect((await inside(w, cwd, plant)).code).toBe(0);
  expect((await inside(w, other, 'mkdir node_modules; ln -s ~/private/bin/report node_modules/tool')).code).toBe(0);

  expect(await onHost(w, 'tool; others; report')).toBe(`${SECRET}\n`.repeat(3));
  expect((await inside(w, cwd, `${FIND_SECRET}; ls -d ~/private || fine; snake`)).stdout).toBe(
    'bin/fine\n.pyenv/shims/snake\n',
  );
  const said = /an agent could write there: .*/.exec(await leftOut(w, cwd))?.[0];
  for (const path of ['~/app/node_modules/.bin', '~/bin/tool', '~/bin/others', '~/.pyenv/versions/dev']) {
    expect(said).toContain(path);
  }
});

test("a tool's folder that holds the workspace or SANDY_HOME does not come along whole", async () => {
  const w = usersMachine();
  w.write('sdk/conda-meta/history', '');
  program(w, 'sdk/bin/fine');
  w.write('sdk/notes', SECRET);
  const cwd = w.workspace('sdk/app', { files: { '.env': SECRET } });
  w.env.SANDY_HIDE = '.env';
  prependPath(w, 'sdk/bin');
  expect((await inside(w, cwd, `${FIND_SECRET}; fine; echo written >file`)).stdout).toBe('sdk/bin/fine\n');
  expect(readFileSync(join(cwd, 'file'), 'utf8')).toBe('written\n');
});

test('the layouts of Homebrew, asdf and SDKMAN give their tools, and not their settings or data', async () => {
  const w = usersMachine();
  const link = (path: string, text: string): void => {
    mkdirSync(dirname(join(w.home, path)), { recursive: true });
    symlinkSync(text, join(w.home, path));
  };
  program(w, 'brew/Cellar/wget/1/bin/wget', `cat ${w.home}/brew/opt/ssl/answer ${w.home}/brew/etc/wgetrc`);
  w.write('brew/Cellar/ssl/3/answer', 'from a dependency\n');
  w.write('brew/etc/wgetrc', 'tries = 3\n');
  link('brew/bin/wget', '../Cellar/wget/1/bin/wget');
  link('brew/opt/ssl', '../Cellar/ssl/3');
  program(w, '.asdf/shims/lua', 'exec "$HOME/.asdf/installs/lua/$(cut -d" " -f2 ~/.tool-versions)/bin/lua"');
  program(w, '.asdf/installs/lua/5.4/bin/lua');
  w.write('.tool-versions', 'lua 5.4\n');
  program(w, '.sdkman/candidates/gradle/8/bin/gradle', 'cat "$(dirname "$0")/../plugins/list"');
  w.write('.sdkman/candidates/gradle/8/plugins/list', 'java\n');
  link('.sdkman/candidates/gradle/current', '8');
  for (const path of ['brew/var/mysql/users', '.asdf/downloads/notes', '.sdkman/etc/config']) w.write(path, SECRET);
  w.write('brew/etc/my.cnf', `password = ${SECRET}\n`);
  w.write('.asdf/plugins/lua/.git/config', `url = https://me:${SECRET}@git.example.com/lua\n`);
  w.write('.sdkman/candidates/gradle/8/init.d/company.gradle', `credentials { password = "${SECRET}" }\n`);
  prependPath(w, 'brew/bin', '.asdf/shims', '.sdkman/candidates/gradle/current/bin');
  const cwd = w.workspace('app');

  expect(await onBothSides(w, cwd, 'wget; lua; gradle')).toBe(
    'from a dependency\ntries = 3\n.asdf/installs/lua/5.4/bin/lua\njava\n',
  );
  expect(await inside(w, cwd, FIND_SECRET)).toMatchObject({ code: 0, stdout: '' });
});
