import type { IncomingMessage, ServerResponse } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { beforeAll, expect, test } from 'vitest';
import { serveRepositories } from '../../lab/git-server.ts';
import { DUMMY_KEYS, type LiveSandbox, liveSandbox, sharedWorld } from '../../lab/index.ts';

const TOKENS = { ada: 'gho_dummy-host-token-ada', work: 'gho_dummy-host-token-work' };
const w = sharedWorld({ env: { SANDY_EGRESS_STRICT: '1' } });
const repositories = join(w.root, 'github');
const apiCalls: string[] = [];
const lfsCalls: string[] = [];
let cwd: string;
let box: LiveSandbox;

function accountOf({ headers }: IncomingMessage): string | undefined {
  const [scheme, value = ''] = headers.authorization?.split(' ') ?? [];
  const token = scheme === 'Basic' ? atob(value).split(':')[1] : value;
  return Object.entries(TOKENS).find(([, known]) => known === token)?.[0];
}

/** git's own server, behind a login. */
async function serveGit(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const user = accountOf(request);
  if (!user) return void response.writeHead(401, { 'www-authenticate': 'Basic realm="GitHub"' }).end();
  const [path] = (request.url ?? '').split('?');
  if (path.endsWith('/info/lfs/objects/batch')) {
    // An object with no actions needs no transfer.
    const { operation, objects } = JSON.parse(String(await buffer(request)));
    lfsCalls.push(`${operation} ${path.split('.git')[0]}`);
    return void response
      .writeHead(200, { 'content-type': 'application/vnd.git-lfs+json' })
      .end(JSON.stringify({ objects }));
  }
  await serveRepositories(repositories, user, request, response);
}

const branches = (name: string) => w.git(join(repositories, `${name}.git`), 'branch', '--format=%(refname:short)');
const COMMIT = 'git -c user.name=a -c user.email=a@example.com commit -q';

beforeAll(async () => {
  cwd = w.workspace('app', { git: true });
  w.git(cwd, 'remote', 'add', 'origin', 'git@github.com:work/app.git');
  for (const name of ['work/app', 'ada/notes'])
    w.git(w.home, 'clone', '-q', '--bare', cwd, join(repositories, `${name}.git`));
  const users = `    users:\n        ada:\n        work:\n`;
  w.write('.config/gh/hosts.yml', `github.com:\n    user: ada\n${users}`);
  // Debian's gh predates several accounts, so this answers for the host's.
  const script = `case "$*" in\n*'--user work') echo ${TOKENS.work};;\n'auth token '*) echo ${TOKENS.ada};;\nesac`;
  w.write('bin/gh', `#!/bin/sh\n${script}\n`, 0o755);
  w.env.PATH = `${w.home}/bin:${w.env.PATH}`;
  await w.host('github.com').serve(serveGit);
  await w
    .host('files.githubusercontent.com')
    .serve((request, response) => response.end(`file for ${accountOf(request)}`));
  await w.host('api.github.com').serve((request, response) => {
    apiCalls.push(`${request.method} ${request.url}`);
    if (request.url === '/download')
      response.writeHead(302, { location: 'https://files.githubusercontent.com/' }).end();
    else
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(accountOf(request) ?? null));
  });
  box = await liveSandbox(w, cwd);
});

test("git clones any repository, and pushes only to the workspace's remotes", async () => {
  const pushed = await box.sh(
    `head -c 3000000 /dev/urandom >big && git add big && ${COMMIT} -m big && git push -q origin HEAD:topic`,
  );
  expect(pushed).toMatchObject({ code: 0, stderr: '' });
  expect(branches('work/app')).toBe('main\ntopic');

  expect((await box.sh('git clone -q https://github.com/ada/notes.git /tmp/notes')).code).toBe(0);
  const refused = await box.sh('git -C /tmp/notes push origin HEAD:topic');
  expect(refused.stderr).toMatch(/remote: sandy refused .*SANDY_GITHUB=all/);
  expect(branches('ada/notes')).toBe('main');
});

test("LFS downloads from any repository, and uploads only to the workspace's remotes", async () => {
  const { stderr } = await box.sh(`for name in work/app ada/notes; do
    git clone -q https://github.com/$name.git /tmp/lfs/$name && cd /tmp/lfs/$name
    echo data | git lfs clean >pointer; git lfs push --object-id origin $(sed -n 's/oid sha256://p' pointer)
    rm -r .git/lfs/objects; git lfs smudge <pointer
  done`);
  expect([...new Set(lfsCalls)], stderr).toEqual(['upload /work/app', 'download /work/app', 'download /ada/notes']);
});

test("gh uses the repository owner's account, else the origin's", async () => {
  const calls = ['repos/Ada/notes', 'repos/someone/else', 'user', "'repos/{owner}/{repo}/issues' -f title=x"];
  const { stdout, stderr } = await box.sh(
    `${calls.map((call) => `gh api ${call}`).join('; ')}; GH_TOKEN=ada gh api user`,
  );
  expect({ stdout, stderr }).toEqual({ stdout: '"ada""work""work""work""ada"', stderr: '' });
  expect(apiCalls).toContain('POST /repos/work/app/issues');
  expect((await box.sh('gh api download')).stdout).toBe('file for undefined');
});

test('calls that would give lasting access never reach GitHub', async () => {
  apiCalls.length = 0;
  for (const call of [
    'user/keys -f key=x',
    'repos/work/app/hooks -f name=web',
    '-X PUT repos/work/app/collaborators/x',
  ]) {
    expect(await box.sh(`gh api ${call}`)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('lasting access'),
    });
  }
  expect(apiCalls).toEqual([]);
});

const SEARCH = `{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; } 2>/dev/null | grep -a -o -e 'dummy-hos[t]-[a-z]*'
  grep -r -a -l -s -D skip -F -f - /etc /home /tmp /run /var /opt/sandy /root /mnt /srv /dev/shm`;

test('no real key is in the environment, in /proc or in any file', async () => {
  const keys = [...Object.values(TOKENS), ...Object.values(DUMMY_KEYS)].join('\n');
  const everywhere = SEARCH.replace(/ \/etc .*/, ' $(ls -d /* | grep -v -x -e /proc -e /sys)');
  const search = (script: string) => w.sandy(['--exec', 'bash', '-c', script], { cwd, input: keys });
  expect((await search(everywhere)).stdout).toBe('');

  await box.end();
  w.env.SANDY_BROKER = '0';
  const { stdout, stderr } = await search(SEARCH);
  expect(stdout).toMatch(/dummy-host-key.*hosts\.yml/s);
  expect(stderr).toContain('Credentials inside the sandbox: ANTHROPIC_API_KEY, 2 GitHub tokens.');
  expect((await box.sh('git ls-remote -q origin >/dev/null && gh api user')).stdout).toBe('"ada"');
  w.env.SANDY_BROKER = undefined;
});

test('SANDY_GITHUB=all lifts the limits, and off withholds the token', async () => {
  await box.end();
  const push = 'git push -q https://github.com/ada/notes.git HEAD:topic && gh api user/keys -f key=x';
  const run = (scope: string) => w.sandy(['--exec', 'sh', '-c', push], { cwd, env: { SANDY_GITHUB: scope } });
  expect((await run('off')).stderr).toContain('could not read Username');
  expect(branches('ada/notes')).toBe('main');
  expect(await run('all')).toMatchObject({ code: 0, stdout: '"work"' });
  expect(branches('ada/notes')).toBe('main\ntopic');
});
