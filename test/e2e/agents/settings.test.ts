import { existsSync, readFileSync, utimesSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { NATIVE, on } from '../../lab/engines.ts';
import { runThenReport, until, world } from '../../lab/index.ts';
import { inside } from '../handoff/kit.ts';
import { NO_KEYS } from './login-kit.ts';

const stored = (w, cwd, path = '') => join(w.sandyHome, 'sandboxes', identifySandbox(cwd).id, path);

test.for([
  ['claude', '.claude/.credentials.json', (token) => ({ claudeAiOauth: { accessToken: token, expiresAt: 1 } })],
  [
    'codex',
    '.codex/auth.json',
    (token) => ({ tokens: { refresh_token: token, access_token: `x.${btoa('{"exp":1}')}.x` } }),
  ],
  ['gemini', '.gemini/oauth_creds.json', (token) => ({ access_token: token, expiry_date: 1 })],
  [
    'opencode',
    '.local/share/opencode/auth.json',
    (token) => ({ openai: { type: 'oauth', access: 'a', refresh: token, expires: 1 } }),
  ],
  ['grok', '.grok/auth.json', (token) => ({ scope: { key: token, expires_at: '2020-01-01T00:00:00Z' } })],
] as const)(
  "under copy, %s borrows the host's whole login for one run, and keeps one made inside",
  async ([agent, path, shape]) => {
    const w = on(NATIVE, world({ env: { ...NO_KEYS, SANDY_AGENT: agent, SANDY_LOGINS: 'copy' } }));
    const [cwd, peer] = [w.workspace('app'), w.workspace('peer')];
    await w.sandy(['--pair', peer], { cwd });
    await inside(w, peer, 'true');
    await inside(w, cwd, `echo '{"made":"inside"}' > ~/${path}`);
    const login = JSON.stringify(shape('plain-looking-login-value'));
    const file = w.write(path, login);

    const send = 'echo plain-looking-login-value | sandy-handoff send --to peer --topic t';
    const run = await inside(w, cwd, `cat ~/${path}; ${send}; echo renewed-value > ~/new && mv ~/new ~/${path}`);
    expect(run).toMatchObject({ code: 0, stdout: login });
    expect(run.stderr).toMatch(/has expired.*Credentials inside the sandbox: \S+ login.*secret_content/s);
    expect(readFileSync(file, 'utf8')).toBe(login);
    expect((await w.run(['grep', '-rl', 'renewed-value', stored(w, cwd)])).stdout).toBe('');

    w.write(path, '');
    expect((await inside(w, cwd, `cat ~/${path}`)).stdout).toBe('{"made":"inside"}\n');
  },
);

test('Claude takes a turn with a subscription login, and says how to get one', async () => {
  const w = on(NATIVE, world({ env: NO_KEYS }));
  const cwd = w.workspace('app');
  expect((await w.sandy(['-p', 'go'], { cwd })).stderr).toMatch(/no credentials.*claude setup-token/);
  const model = await w.model(runThenReport('echo $((6 * 7))'));
  const port = new URL(model.url).port;
  const login = { accessToken: 'dummy-subscription', expiresAt: Date.now() + 1e8, scopes: ['user:inference'] };
  w.write('.claude/.credentials.json', JSON.stringify({ claudeAiOauth: login }));
  const env = {
    SANDY_HOST_PORTS: port,
    ANTHROPIC_BASE_URL: `http://host.docker.internal:${port}`,
    SANDY_TOOL_AUDIT: '1',
  };
  expect((await w.sandy(['-p', 'go'], { cwd, env })).stdout).toContain('42');
  expect(model.requests.at(-1).headers.authorization).toBe('Bearer dummy-subscription');
  expect(JSON.parse(readFileSync(stored(w, cwd, 'claude/tool-audit.jsonl'), 'utf8'))).toMatchObject({ tool: 'Bash' });
  expect((await inside(w, cwd, 'cat ~/.claude/settings.json')).stdout).not.toContain('tool-audit');
});

test('seeding keeps what the user set, and what is damaged', async () => {
  const w = on(NATIVE, world({ env: { SANDY_AGENT: 'all' } }));
  const cwd = w.workspace('app');
  w.write('.claude/settings.json', '{ /* mine */ "fromHost": 1, }');
  w.write('.claude/hooks/mine', 'x');
  w.write('.config/opencode/opencode.json', '{ "model": ');
  w.write(stored(w, cwd, 'claude/settings.json'), '{"setInside": 2}');
  w.write(stored(w, cwd, 'codex/config.toml'), '# my comment\nmodel = "mine"\n');
  w.write(stored(w, cwd, 'gemini/settings.json'), '{ // my remark\n "ui": {"theme": "ANSI"} }');
  w.write(stored(w, cwd, 'gemini/trustedFolders.json'), '{ broken');
  const files = '~/.claude/settings.json ~/.codex/config.toml ~/.gemini/settings.json ~/.gemini/*.damaged';
  const first = await inside(w, cwd, `cat ${files} ~/.claude/hooks/mine && ! touch ~/.claude/hooks/mine`);
  expect(first.code).toBe(0);
  for (const kept of [
    'fromHost',
    'setInside',
    '# my comment\nmodel = "mine"',
    'trust_level',
    '// my remark',
    'ANSI',
    '{ broken',
  ])
    expect(first.stdout).toContain(kept);
  expect(first.stderr).toMatch(/opencode\.json is not valid JSON.*trustedFolders\.json in the sandbox is damaged/s);

  w.write('.claude/settings.json', '{}');
  w.write('.config/opencode/opencode.json', '{ "model": "host/choice" }');
  const second = await inside(w, cwd, 'cat ~/.claude/settings.json ~/.config/opencode/opencode.json');
  expect(second.stdout).toMatch(/setInside.*host\/choice/s);
  expect(second.stdout).not.toContain('fromHost');
});

test('screenshots are read-only, and their skill comes and goes for every agent', async () => {
  const w = on(NATIVE, world({ env: { SANDY_AGENT: 'all' } }));
  const cwd = w.workspace('app');
  for (const [time, name] of ['old.png', 'a new.JPG', 'notes.txt'].entries())
    utimesSync(w.write(`shots/${name}`, ''), time, time);
  const list = 'ls -d ~/.{claude,codex,config/opencode}/skills/ss ~/.gemini/commands/ss.toml | wc -l';
  const env = { SANDY_SCREENSHOT_DIR: '~/shots' };
  expect(await inside(w, cwd, `${list}; sandy-ss-paths 5 && ! touch ~/screenshots/x`, { env })).toMatchObject({
    code: 0,
    stdout: `4\n${w.home}/screenshots/a new.JPG\n${w.home}/screenshots/old.png\n`,
  });
  const off = await inside(w, cwd, `${list}; xdg-open https://example.com/login`);
  expect(off.stdout).toBe('0\n[sandy] Open this in your browser: https://example.com/login\n');
  expect((await inside(w, cwd, 'true', { env: { SANDY_SCREENSHOT_DIR: '~' } })).stderr).toContain('whole home');
});

test('OpenCode finds a local model and takes a turn with it', async () => {
  const w = on(NATIVE, world({ env: { ...NO_KEYS, SANDY_AGENT: 'opencode' } }));
  const cwd = w.workspace('app');
  const model = await w.model(runThenReport('echo $((6 * 7))'));
  const server = createServer(async (request, response) => {
    if (request.url === '/v1/models') return void response.end('{"data":[{"id":"maker/small"}]}');
    const answer = await fetch(model.url + request.url, {
      method: 'POST',
      body: Buffer.concat(await request.toArray()),
    });
    response.writeHead(answer.status, { 'content-type': answer.headers.get('content-type') }).end(await answer.text());
  }).listen(0, '127.0.0.1');
  w.defer(() => server.close());
  const env = { SANDY_LOCAL_LLM_HOST: `127.0.0.1:${(await until(() => server.address())).port}` };
  expect((await w.sandy(['-p', 'go'], { cwd, env })).stdout).toContain('42');
  expect(JSON.parse(model.requests.at(-1).body).model).toBe('maker/small');
  expect(existsSync(join(w.home, '.config/opencode'))).toBe(false);
});

test('each agent is planned with its own credentials only, and bad choices are explained', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  w.write('.claude/.credentials.json', '{"claudeAiOauth":{"accessToken":"dummy-subscription"}}');
  const codex = await inside(w, cwd, 'env; ls -A ~', { env: { SANDY_AGENT: 'codex' } });
  expect(codex.stdout).toContain('OPENAI_API_KEY=sandy-placeholder');
  expect(codex.stdout).not.toMatch(/ANTHROPIC|GEMINI_API|XAI|^\.claude/m);
  expect((await w.sandy(['--agent', 'both'], { cwd })).stderr).toContain('--agent claude,gemini');
  expect((await w.sandy(['--agent', 'codex', '--remote'], { cwd })).stderr).toContain('only with claude');
  w.write('.claude/.credentials.json', '');
  expect((await w.sandy(['--remote'], { cwd })).stderr).toMatch(/full login.*Remote Control/s);
});

test('Gemini installs the listed extensions', async () => {
  const w = on(NATIVE, world({ env: { SANDY_AGENT: 'gemini', SANDY_GEMINI_EXTENSIONS: './tools' } }));
  const cwd = w.workspace('app', { files: { 'tools/gemini-extension.json': '{"name":"mine","version":"1.0.0"}' } });
  const terminal = w.terminal([], { cwd });
  const record = stored(w, cwd, 'gemini/extensions/mine/.gemini-extension-install.json');
  await until(() => existsSync(record), { timeoutMs: 60_000, describe: terminal.screen });
});
