// A workspace with many guards. The native engine mounts them after bubblewrap has made the rest.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DOCKER, leftovers, NATIVE, NATIVE_USER, on, SANDY, type World, world } from '../../lab/index.ts';

const ODD = 'odd name\\ #1\ttab';

/** Twelve nested repositories, of which one has an odd name, hidden files and hooks of its own. */
function monorepo(w: World): string {
  const files = {
    ...{ [`${ODD}/.env`]: 'secret', [`${ODD}/private/key`]: 'secret', [`${ODD}/main.c`]: '' },
    ...{ '.claude/commands/ship.md': 'ship', '.vscode/tasks.json': '{}' },
  };
  const cwd = w.workspace('app', { git: true, files });
  for (const name of [ODD, ...Array.from({ length: 11 }, (_, n) => `libs/r${n}`)]) w.git(cwd, 'init', '-q', name);
  w.write(join(cwd, ODD, '.git/info/exclude'), 'ignored\n');
  w.env.SANDY_HIDE = '.env,private';
  return cwd;
}

const TRY_EVERYTHING = `
  try() { if (eval "$1") 2>/dev/null; then echo "did: $1"; fi; }
  for repository in libs/r7 "$1"; do
    cd "$repository"
    for attempt in 'echo x >>.git/config' 'touch .git/hooks/pre-push' 'mv .git moved' 'mv "$PWD" "$PWD.moved"'; do try "$attempt"; done
    touch new ignored && git add new && git -c user.name=A -c user.email=a@example.com commit -qm new && git log --format=%s
    cd "$OLDPWD"
  done
  try 'mv libs moved'; try 'touch .vscode/new'; try 'echo x >"$1/.env"'; try 'touch "$1/private/new"'
  cat "$1/.env"; ls -A "$1/private"; git -C "$1" check-ignore ignored
  echo more >>.claude/commands/ship.md; cat .claude/commands/ship.md; find /run/sandy -type f`;
const AS_GUARDED = 'new\nnew\nignored\nshipmore\n';

test.each([NATIVE, NATIVE_USER])('on $name each guard holds, and work beside it succeeds', async (setup) => {
  const w = on(setup, world());
  const cwd = monorepo(w);
  const config = readFileSync(join(cwd, 'libs/r7/.git/config'), 'utf8');

  const result = await w.sandy(['-vv', '--exec', 'bash', '-c', TRY_EVERYTHING, 'bash', ODD], { cwd });
  expect(result).toMatchObject({ code: 0, stdout: AS_GUARDED });
  // bubblewrap's command line was shown once, and names no nested repository.
  expect(result.stderr.match(/--unshare-pid/g)).toHaveLength(1);
  expect(result.stderr).not.toContain('libs/r7/.git');
  expect(readFileSync(join(cwd, 'libs/r7/.git/config'), 'utf8')).toBe(config);
  expect(readFileSync(join(cwd, ODD, '.env'), 'utf8')).toBe('secret');
  expect(await leftovers(w)).toEqual([]);
});

test('where `mount` fails inside, bubblewrap makes every mount', async () => {
  const w = on(NATIVE, world());
  const cwd = monorepo(w);
  const broken = [
    'unshare',
    '--mount',
    'sh',
    '-c',
    'mount --bind /bin/false "$(command -v nsenter)" && exec "$@"',
    'sh',
  ];

  const result = await w.run([...broken, ...SANDY, '-vv', '--exec', 'bash', '-c', TRY_EVERYTHING, 'bash', ODD], {
    cwd,
  });
  expect(result).toMatchObject({ code: 0, stdout: AS_GUARDED, stderr: expect.stringContaining('libs/r7/.git') });
});

test('a disk that is mounted in a guarded directory is read-only too, and a noexec one stays so', async () => {
  const w = on(NATIVE, world());
  const cwd = monorepo(w);
  for (const [path, options] of [
    ['.vscode/disk', 'rw'],
    ['noexec', 'noexec'],
  ]) {
    execFileSync('mount', ['--mkdir', '-t', 'tmpfs', '-o', options, 'tmpfs', join(cwd, path)]);
    w.defer(() => execFileSync('umount', [join(cwd, path)]));
  }
  w.git(cwd, 'init', '-q', 'noexec/inner');

  const script =
    'touch .vscode/disk/new noexec/inner/.git/hooks/new noexec/inner/new; grep inner/.git/hooks /proc/mounts';
  const result = await w.sandy(['-vv', '--exec', 'sh', '-c', script], { cwd });
  expect(result.stdout).toContain(' ro,nosuid,nodev,noexec');
  expect(result.stderr.match(/--unshare-pid/g)).toHaveLength(1);
  const made = ['.vscode/disk/new', 'noexec/inner/.git/hooks/new', 'noexec/inner/new'];
  expect(made.map((path) => existsSync(join(cwd, path)))).toEqual([false, false, true]);
});

test.each([
  { setup: NATIVE, count: 4000 },
  { setup: DOCKER, count: 1600 },
])('$count hidden files are all empty on $setup.name', async ({ setup, count }) => {
  const w = on(setup, world({ env: { SANDY_HIDE: '*.pem', SANDY_CHECKPOINTS: '0' } }));
  const keys = Array.from({ length: count }, (_, n) => [`keys/${n % 40}/${n}.pem`, 'secret\n']);
  const cwd = w.workspace('app', { files: { ...Object.fromEntries(keys), 'keys/0/README': 'public\n' } });

  const result = await w.sandy(['--exec', 'sh', '-c', 'find keys -type f | wc -l; cat keys/*/*'], { cwd });
  expect(result).toMatchObject({ code: 0, stdout: `${count + 1}\npublic\n` });
});

test('more hidden files than a command line holds are refused, and hiding their directory works', async () => {
  const w = on(DOCKER, world({ env: { SANDY_CHECKPOINTS: '0' } }));
  const keys = Array.from({ length: 800 }, (_, n) => [`keys/${n}.pem`, 'secret\n']);
  const cwd = w.workspace('app', { files: Object.fromEntries(keys) });
  // The kernel allows a command line a quarter of the stack.
  const launch = (hide: string) =>
    w.run(['prlimit', '--stack=524288', ...SANDY, '--exec', 'ls', 'keys'], { cwd, env: { SANDY_HIDE: hide } });

  expect(await launch('*.pem')).toMatchObject({ code: 1, stderr: expect.stringMatching(/8\d\d mounts.*SANDY_HIDE/s) });
  expect(await leftovers(w)).toEqual([]);
  expect(await launch('keys')).toMatchObject({ code: 0, stdout: '' });
});
