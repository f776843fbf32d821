import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { DUMMY_KEYS, liveSandbox, runThenReport, world } from '../../lab/index.ts';

test.each(['socket', 'stdio'])('Claude Code reaches the model through the broker, over the %s link', async (link) => {
  const w = world({ env: { SANDY_LINK: link } });
  const model = await w.model(runThenReport('echo "key=$ANTHROPIC_API_KEY"'));
  const { code, stdout, stderr } = await w.sandy(['-p', 'go'], { cwd: w.workspace('app') });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toContain('key=sandy-placeholder-for-anthropic');
  expect(model.requests.at(-1)?.headers['x-api-key']).toBe(DUMMY_KEYS.ANTHROPIC_API_KEY);
  expect(model.heard(DUMMY_KEYS.ANTHROPIC_API_KEY)).toBe(false);
});

test('the key goes to its origin only, and all else passes unchanged', async () => {
  const w = world();
  const seen: { url?: string; host?: string; key?: unknown; body: Buffer }[] = [];
  let breakOff = () => {};
  await w.host('models.example.com').serve(async (request, response) => {
    seen.push({
      url: request.url,
      host: request.headers.host,
      key: request.headers['x-api-key'],
      body: await buffer(request),
    });
    if (request.url?.endsWith('/moved')) response.writeHead(307, { location: 'https://other.example.com/' }).end();
    else if (request.url?.endsWith('/stream')) {
      response.write('first');
      breakOff = () => response.destroy();
    } else response.writeHead(429, 'Slow Down', { 'Retry-After': '7' }).end('too fast');
  });
  const leaked: unknown[] = [];
  await w
    .host('other.example.com')
    .serve((request, response) => response.end(void leaked.push(request.headers['x-api-key'])));
  const cwd = w.workspace('app');
  const body = randomBytes(3_000_000);
  writeFileSync(join(cwd, 'body'), body);
  const box = await liveSandbox(w, cwd, { env: { ANTHROPIC_BASE_URL: 'https://models.example.com/team/' } });

  const answer = await box.sh(
    `curl -si -H 'Host: other.example.com' --data-binary @body "$ANTHROPIC_BASE_URL/v1/a%2Fb?x=%20&x=.."`,
  );
  expect(answer.stdout).toMatch(/HTTP\/1.1 429 Slow Down\r\nRetry-After: 7\r\n.*too fast$/s);
  expect(seen[0]).toMatchObject({
    url: '/team/v1/a%2Fb?x=%20&x=..',
    host: 'models.example.com',
    key: DUMMY_KEYS.ANTHROPIC_API_KEY,
  });
  expect(seen[0]?.body.equals(body)).toBe(true);

  await box.sh('curl -sL "$ANTHROPIC_BASE_URL/moved" "$ANTHROPIC_BASE_URL//other.example.com/"');
  await box.sh('curl -s -x 127.0.0.1:3128 http://other.example.com/anthropic/v1');
  expect(leaked).toEqual([undefined, undefined]);
  const count = seen.length;
  for (const request of [
    '--path-as-is "$ANTHROPIC_BASE_URL/../admin"',
    '-X TRACE "$ANTHROPIC_BASE_URL"',
    '127.0.0.1:3128/openai',
  ]) {
    expect((await box.sh(`curl -s ${request}`)).stdout).toContain('sandy refused');
  }
  expect(seen).toHaveLength(count);

  const streaming = w.spawn(['--exec', 'sh', '-c', 'curl -sN "$ANTHROPIC_BASE_URL/stream"'], { cwd });
  await streaming.waitFor(/first/);
  breakOff();
  expect((await streaming.done).code).toBe(56);
});

test('a subscription token wins over the key, and stays on the host too', async () => {
  const w = world({ env: { CLAUDE_CODE_OAUTH_TOKEN: 'sk-ant-oat01-dummy-host-token' } });
  const model = await w.model(runThenReport('env | grep -e ^ANTHROPIC_API -e OAUTH_TOKEN; echo done'));
  const { stdout } = await w.sandy(['-p', 'go'], { cwd: w.workspace('app') });
  expect(stdout).toContain('done');
  expect(stdout).not.toContain('dummy-host');
  expect(model.requests.at(-1)?.headers.authorization).toBe('Bearer sk-ant-oat01-dummy-host-token');
  expect(model.requests.at(-1)?.headers['x-api-key']).toBeUndefined();
});

test('SANDY_BROKER=0 passes the key in, and says so', async () => {
  const w = world({ env: { SANDY_BROKER: '0' } });
  await w.model(runThenReport('echo "key=$ANTHROPIC_API_KEY"'));
  const { stdout, stderr } = await w.sandy(['-p', 'go'], { cwd: w.workspace('app') });
  expect(stdout).toContain(`key=${DUMMY_KEYS.ANTHROPIC_API_KEY}`);
  expect(stderr).toBe('[sandy] Warning: Credentials inside the sandbox: ANTHROPIC_API_KEY.\n');
});
