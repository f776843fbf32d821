import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { DOCKER, on, until, world } from '../../lab/index.ts';

test('a successor keeps what the operator added, and lets no more out or in than the launch did', async () => {
  const w = on(DOCKER, world());
  const cwd = w.workspace('app');
  w.defer(() => w.sandy(['--stop-all', '--yes']));
  const sandy = (args: string[], env = {}) => w.sandy(args, { cwd, env });
  const sh = async (script: string) => (await sandy(['--exec', 'sh', '-c', script])).stdout;
  const succeed = async (env: object) => {
    const pid = Number(readFileSync(join(w.sandyHome, 'sandboxes', `.${identifySandbox(cwd).id}.lock/pid`), 'utf8'));
    process.kill(pid, 'SIGKILL');
    await until(() => !existsSync(`/proc/${pid}/fd/0`));
    return sandy(['--start'], env);
  };
  await w.host('site.example.com').serve((_, response) => response.end('site '));
  await w.host('other.example.com').serve((_, response) => response.end('other '));
  await w.host('models.example.com').serve((request, response) => response.end(`${request.headers['x-api-key']}`));
  w.env.ANTHROPIC_BASE_URL = 'http://models.example.com';
  await sandy(['--start'], { SANDY_EGRESS_STRICT: '1', SANDY_EXTRA_ENV: 'FIRST', FIRST: 'kept' });
  await sandy(['--allow', 'site.example.com']);
  await sandy(['--publish', '6400:3000']);
  await sh(`setsid -f node -e "http.createServer((_, r) => r.end('inside')).listen(3000)" >/dev/null 2>&1 </dev/null`);
  const published = async () => (await w.run(['curl', '-s', '127.0.0.1:6400'])).stdout;
  await until(async () => (await published()) === 'inside');

  const looser = { SANDY_BROKER: '0', SANDY_EXTRA_ENV: 'FIRST,SECOND', FIRST: 'kept', SECOND: 'private' };
  expect((await succeed(looser)).code).toBe(0);
  expect(await published()).toBe('inside');
  const reached = await sh('curl -sf site.example.com other.example.com $ANTHROPIC_BASE_URL');
  expect(reached).toBe(`site ${w.env.ANTHROPIC_API_KEY}`);
  // Only a new guest takes up what the successor sends.
  await sh('kill -KILL $(pgrep -x sandy-guest); sleep 5');
  const env = await sh('env');
  expect(env).toContain('FIRST=kept');
  expect([env.includes('SECOND'), env.includes(w.env.ANTHROPIC_API_KEY)]).toEqual([false, false]);

  const moved = await succeed({ ANTHROPIC_BASE_URL: 'http://other.example.com', ANTHROPIC_API_KEY: 'dummy-for-other' });
  expect(moved.stderr).toContain('meant for another base URL');
  expect(await sh('curl -s $ANTHROPIC_BASE_URL')).toContain('holds no key');
});

test('a start that is killed before its prompt, and taken over, is as strict after a reboot', async () => {
  const w = on(DOCKER, world());
  await w.model(() => ({ text: 'An answer' }));
  const cwd = w.workspace('app');
  w.defer(() => w.sandy(['--stop'], { cwd }));
  const { id } = identifySandbox(cwd);
  const supervisor = () => Number(readFileSync(join(w.sandyHome, 'sandboxes', `.${id}.lock/pid`), 'utf8'));
  const starting = w.spawn(['--start'], { cwd, env: { SANDY_EGRESS_STRICT: '1' } });
  await until(() => JSON.parse(readFileSync(join(w.sandyHome, 'run', id, 'run.json'), 'utf8')).hasPanes);
  process.kill(supervisor(), 'SIGKILL');
  expect((await starting.done).code).toBe(1);
  expect((await w.sandy(['--start'], { cwd })).code).toBe(0);

  // A shutdown asks each process to end.
  process.kill(supervisor(), 'SIGTERM');
  await until(() => !existsSync(join(w.sandyHome, 'sandboxes', `.${id}.lock`)));
  expect((await w.sandy(['--start'], { cwd })).code).toBe(0);
  expect((await w.sandy(['--exec', 'cat', '/etc/sandy-session.json'], { cwd })).stdout).toContain('strict');
});

test.each(['SIGKILL', 'SIGINT'] as const)('a takeover is finished when its command gets %s', async (signal) => {
  const w = on(DOCKER, world());
  await w.model(() => ({ text: 'An answer' }));
  const cwd = w.workspace('app');
  w.defer(() => w.sandy(['--stop'], { cwd }));
  const lock = join(w.sandyHome, 'sandboxes', `.${identifySandbox(cwd).id}.lock/pid`);
  const supervisor = () => existsSync(lock) && Number(readFileSync(lock, 'utf8'));
  await w.sandy(['--start'], { cwd });
  await w.sandy(['--exec', 'sh', '-c', 'echo same >/tmp/mark'], { cwd });
  const first = supervisor();
  process.kill(first, 'SIGKILL');
  await until(() => !existsSync(`/proc/${first}/fd/0`));

  const starting = w.spawn(['--start'], { cwd });
  const successor = await until(() => supervisor() !== first && supervisor());
  starting.kill(signal);
  await starting.done;
  expect(await w.sandy(['--exec', 'cat', '/tmp/mark'], { cwd })).toMatchObject({ code: 0, stdout: 'same\n' });
  expect(supervisor()).toBe(successor);
});
