import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ENGINES, NATIVE, on, SANDY, world } from '../../lab/index.ts';

const CLOCKS = `date -d @1720000000 '+%H:%M %Z'; TZ=UTC date -d @0 +%H; node -p 'new Date(1720000000e3).getHours()'`;

describe.each(ENGINES)('$name', (setup) => {
  test("the time zone is the host's, however the host names it", async () => {
    const w = on(setup, world());
    const cwd = w.workspace('app');
    execFileSync('ln', ['-s', '/usr/share/zoneinfo/Asia/Kolkata', join(w.home, 'localtime')]);
    for (const TZ of ['America/New_York', `:${w.home}/localtime`, 'JST-9']) {
      const onHost = await w.run(['sh', '-c', CLOCKS], { env: { TZ } });
      const inside = await w.sandy(['--exec', 'sh', '-c', CLOCKS], { cwd, env: { TZ } });
      // Node cannot follow a TZ that names a file, so the host's is no model for that one.
      const lines = TZ.startsWith(':') ? 2 : 3;
      expect(inside.stdout.split('\n', lines), TZ).toEqual(onHost.stdout.split('\n', lines));
      expect(inside.stdout).not.toMatch(/^09:46/);
    }
  });

  test('a zone that the sandbox lacks comes along, and the others stay', async () => {
    const w = on(setup, world());
    execFileSync('install', ['-D', '/usr/share/zoneinfo/Asia/Kolkata', join(w.home, 'zones/Asia/Newly_Named')]);
    const env = { TZ: 'Asia/Newly_Named', TZDIR: join(w.home, 'zones') };
    const script =
      'date -d @0 +%H:%M; test ! -e /usr/share/zoneinfo/Asia/Tokyo || test $(TZ=Asia/Tokyo date +%Z) = JST';
    const result = await w.sandy(['--exec', 'sh', '-c', script], { cwd: w.workspace('app'), env });
    expect(result).toMatchObject({ code: 0, stdout: '05:30\n' });
  });

  test("locale and terminal variables are the host's, and a missing locale becomes UTF-8 and is named once", async () => {
    const env = { LANG: 'xx_YY.UTF-8', LC_COLLATE: 'C', LANGUAGE: 'de', NO_COLOR: '1', TERM: 'screen-256color' };
    const w = on(setup, world({ env }));
    const script = 'echo $LC_COLLATE $LANGUAGE $NO_COLOR $TERM; printf é | wc -m; perl -e 1';
    const launch = () => w.sandy(['--exec', 'bash', '-c', script], { cwd: w.workspace('app') });
    const stdout = 'C de 1 screen-256color\n1\n';
    expect(await launch()).toMatchObject({
      stdout,
      stderr: expect.stringMatching(/^\[sandy\] The sandbox lacks the locale xx_YY.UTF-8, so it uses C.UTF-8.*\n$/),
    });
    expect(await launch()).toMatchObject({ stdout, stderr: '' });
  });
});

test("the system's zone, and a locale that the host has generated, work on the native engine", async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const locales = w.workspace('locales');
  execFileSync('cp', ['-a', '/usr/lib/locale/C.utf8', locales]);
  execFileSync('cp', ['-a', '/usr/lib/locale/C.utf8', join(locales, 'de_DE.utf8')]);
  const [upper, work] = [w.workspace('upper'), w.workspace('work')];
  execFileSync('ln', ['-s', '/usr/share/zoneinfo/Asia/Tokyo', join(upper, 'localtime')]);
  const change = `mount --bind "$1" /usr/lib/locale && mount -t overlay none -o lowerdir=/etc,upperdir=$2,workdir=$3 /etc && shift 3 && exec "$@"`;
  const script = `echo $LANG; date +%Z; node -p 'Intl.DateTimeFormat().resolvedOptions().timeZone'`;
  const result = await w.run(
    ['unshare', '--mount', 'sh', '-c', change, 'sh', locales, upper, work, ...SANDY, '--exec', 'sh', '-c', script],
    { cwd, env: { LANG: 'de_DE.UTF-8' } },
  );
  expect(result).toMatchObject({ stdout: 'de_DE.UTF-8\nJST\nAsia/Tokyo\n', stderr: '' });
});
