import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { NATIVE_USER, on, type World, world } from '../../lab/index.ts';
import { toolPrefix } from '../../lab/tools.ts';
import { inside, leftOut, onBothSides, prependPath, SECRET, usersMachine } from './kit.ts';

/** A user's machine whose commands see `root/NAME` in place of each of these folders. The machine's own stay as they are. */
function withOwn(folders: string[]): { w: World; own(path: string): string } {
  const w = world();
  const own = (path: string): string => join(w.root, 'machine', path);
  for (const folder of folders) mkdirSync(own(folder), { recursive: true });
  const binds = 'while [ "$1" != -- ]; do mount --bind "$0$1" "$1" || exit; shift; done; shift; exec "$@"';
  const { spawnProgram } = w;
  w.spawnProgram = (argv, options) =>
    spawnProgram(['unshare', '--mount', 'sh', '-c', binds, own(''), ...folders, '--', ...argv], options);
  return { w: on(NATIVE_USER, w), own };
}

test("Debian's javac, Maven and Chromium run", async () => {
  const w = usersMachine();
  const cwd = w.workspace('app', {
    files: {
      'Hash.java': `class Hash { public static void main(String[] none) throws Exception {
        System.out.println(javax.net.ssl.SSLContext.getDefault().getProtocol()); } }`,
      'page.html': '<script>document.write(6 * 7)</script>',
    },
  });
  const script = `javac Hash.java && java Hash; mvn --batch-mode --version | grep 'Maven home'
    chromium --headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom page.html | grep -o '>42<'`;
  expect(await onBothSides(w, cwd, script)).toBe('Default\nMaven home: /usr/share/maven\n>42<\n');
});

test("Maven's settings in /etc come along until they hold a password", async () => {
  const { w, own } = withOwn(['/etc/maven']);
  execFileSync('cp', ['-a', '/etc/maven/.', own('/etc/maven')]);
  const cwd = w.workspace('app');
  const stock = readFileSync('/etc/maven/settings.xml', 'utf8');
  const script = `grep -rs -e /srv/jars -e ${SECRET} /etc/maven/ | wc -l; mvn -B validate | grep -o 'there is no POM'`;

  const edited = stock.replace('</settings>', '<localRepository>/tmp/srv/jars</localRepository></settings>');
  w.write(own('/etc/maven/settings.xml'), edited);
  expect((await inside(w, cwd, script)).stdout).toBe('1\nthere is no POM\n');
  expect(await leftOut(w, cwd)).not.toContain('/etc/maven');

  w.write(
    own('/etc/maven/settings.xml'),
    edited.replace('</servers>', `<server><password>${SECRET}</password></server></servers>`),
  );
  expect((await inside(w, cwd, script)).stdout).toBe('0\nthere is no POM\n');
  expect(await leftOut(w, cwd)).toMatch(/may hold a credential: .*\/etc\/maven\/settings\.xml/);
});

test('tools in /opt run, from PATH or through a symlink in /usr/local/bin, without their settings', async () => {
  const { w, own } = withOwn(['/opt', '/usr/local/bin', '/usr/local/etc']);
  execFileSync('cp', ['-aL', '/usr/share/maven', own('/opt/maven-3')]);
  symlinkSync('maven-3', own('/opt/maven'));
  w.write(
    own('/opt/maven-3/conf/settings.xml'),
    `<settings><servers><server><password>${SECRET}</password></server></servers></settings>`,
  );
  mkdirSync(own('/opt/vendor/jj'), { recursive: true });
  execFileSync('cp', [join(toolPrefix('jj'), 'bin/jj'), own('/opt/vendor/jj')]);
  w.write(own('/opt/vendor/jj/var/database'), SECRET);
  w.write(own('/opt/vendor/licence-server/notes'), SECRET);
  w.write(own('/usr/local/etc/npmrc'), `//npm.example.com/:_authToken=${SECRET}\n`);
  prependPath(w, '/opt/maven/bin');
  const cwd = w.workspace('app');
  expect((await inside(w, cwd, 'command -v jj')).code).toBe(1);

  symlinkSync('/opt/vendor/jj/jj', own('/usr/local/bin/jj'));
  const script = `jj --version; mvn -B --version | grep 'Maven home'; mvn -B validate | grep -o 'there is no POM'`;
  expect(await onBothSides(w, cwd, script)).toMatch(/^jj .*\nMaven home: \/opt\/maven\nthere is no POM\n$/);
  expect((await inside(w, cwd, `grep -rlsI ${SECRET} /opt/maven-3 /opt/vendor /usr/local/etc`)).stdout).toBe('');
});
