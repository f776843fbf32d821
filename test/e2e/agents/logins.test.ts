// Subscription logins: the real CLIs, on the host and inside, against vendors whose refresh tokens work once.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { type LiveSandbox, liveSandbox, smallDisk, until, type World } from '../../lab/index.ts';
import { CLAUDE, CODEX, GEMINI, GROK, openAgent, submit } from './kit.ts';
import { secretsInside, subscriber } from './login-kit.ts';

let questions = 0;

const HEADLESS = { claude: ['claude', '-p'], codex: ['codex', 'exec', '--skip-git-repo-check'] };

/** One headless turn, in a sandbox that is up or in a launch of its own. */
async function ask(w: World, place: LiveSandbox | string) {
  const question = `question-${++questions}`;
  const { stdout, stderr } = await (typeof place === 'string'
    ? w.sandy(['-p', question], { cwd: place })
    : place.sandy('--exec', ...HEADLESS[w.env.SANDY_AGENT], question));
  return { answered: stdout.includes(`Answered ${question}.`), output: stdout + stderr };
}

async function expectAnswer(w: World, place: LiveSandbox | string) {
  const { answered, output } = await ask(w, place);
  expect(answered, output).toBe(true);
}

async function expectAnswerOn(terminal, model) {
  const question = `question-${++questions}`;
  await submit(terminal, question, () => model.heard(question));
  await terminal.waitFor(new RegExp(`Answered ${question}\\.`));
}

test.for([
  { agent: CLAUDE, engines: ['docker', 'podman'], isLent: true, logOut: 'claude auth logout' },
  { agent: CODEX, engines: ['docker', 'native'], isLent: false, logOut: 'codex logout' },
])(
  'three sandboxes and the host share the login of $agent.name across two renewals',
  { timeout: 300_000 },
  async ({ agent, engines, isLent, logOut }) => {
    const { w, model, vendor } = await subscriber(agent.name);
    vendor.signIn();
    const places = ['open', ...engines].map((name) => w.workspace(name));
    const [terminal, ...live] = await Promise.all([
      openAgent(w, places[0], agent),
      ...engines.map((engine, index) => liveSandbox(w, places[index + 1], { env: { SANDY_ENGINE: engine } })),
    ]);
    const askAll = async () => {
      if (isLent) for (const cwd of places) await lent(w, cwd, vendor);
      await Promise.all([expectAnswerOn(terminal, model), ...live.map((box) => expectAnswer(w, box))]);
    };
    await askAll();
    expect(vendor.exchanges).toBe(0);

    // The supervisors sleep through the expiry, as on a laptop.
    for (const { supervisor } of live) supervisor.kill('SIGSTOP');
    vendor.expire();
    for (const { supervisor } of live) supervisor.kill('SIGCONT');
    await askAll();
    expect(vendor.exchanges).toBe(1);

    // With a lent token, the turn that meets the 401 may fail. Through the broker, the agent's next try gets through.
    vendor.refuseAccess();
    await Promise.all(live.map((box) => (isLent ? ask : expectAnswer)(w, box)));
    await askAll();

    for (const cwd of places) expect(await secretsInside(w, cwd)).toEqual(isLent ? ['access-secret'] : []);
    const login = vendor.hostLogin();
    expect(await live[0].sh(logOut)).toMatchObject({ code: 0 });
    expect(vendor.hostLogin()).toBe(login);
    const own = await w.run([...HEADLESS[agent.name], 'question-0'], { cwd: w.workspace('plain') });
    expect(own.stdout, own.stderr).toContain('Answered question-0.');
    expect(vendor).toMatchObject({ exchanges: 2, reuses: 0 });
  },
);

test('no login is renewed on a full disk, where the CLI would spend the refresh token and lose the next', async () => {
  const { w, vendor } = await subscriber('codex');
  const disk = smallDisk(w, join(w.home, '.codex'), 64);
  vendor.signIn();
  vendor.expire();
  const [cwd, login] = [w.workspace('app'), vendor.hostLogin()];
  disk.fill();
  const refused = await w.sandy(
    ['--exec', 'curl', '-s', 'http://127.0.0.1:3128/chatgpt-account/backend-api/wham/usage'],
    { cwd },
  );
  expect([vendor.exchanges, vendor.hostLogin()]).toEqual([0, login]);
  expect(refused.stderr).toMatch(/could not be renewed: the disk that holds it is full\. Free some space/);

  disk.free();
  await expectAnswer(w, cwd);
  expect(vendor).toMatchObject({ exchanges: 1, reuses: 0 });
});

test('the broker adds a login to model calls alone, counts them, and says when the host must sign in', async () => {
  const { w, vendor } = await subscriber('codex');
  vendor.signIn();
  const box = await liveSandbox(w, w.workspace('app'));
  await box.sh('curl -s http://127.0.0.1:3128/chatgpt-account/backend-api/{conversations,wham/usage}');
  expect(vendor.requests).toEqual([
    'GET chatgpt.com/backend-api/conversations undefined',
    `GET chatgpt.com/backend-api/wham/usage Bearer ${vendor.accessToken()}`,
  ]);

  vendor.expire();
  vendor.revoke();
  const login = vendor.hostLogin();
  const advice = /Codex's login could not be renewed.*Sign in on the host with `codex login`/;
  expect(await ask(w, box)).toMatchObject({ answered: false, output: expect.stringMatching(advice) });
  await box.supervisor.waitFor(advice);
  expect(vendor.hostLogin()).toBe(login);

  vendor.signIn();
  await expectAnswer(w, box);
  const { sandboxes } = JSON.parse((await box.sandy('--usage', '--json')).stdout);
  expect(sandboxes[0].agents).toMatchObject([{ metered: true, models: [{ estimated_requests: 0, total_tokens: 2 }] }]);
});

test('a sandy that is killed in the middle of an exchange leaves the host signed in, and no server', async () => {
  const { w, vendor } = await subscriber('codex');
  vendor.signIn();
  vendor.expire();
  const cwd = w.workspace('app');
  const sandy = w.spawn(['-p', 'question-0'], { cwd, input: '' });
  vendor.hold = until(() => vendor.exchanges > 0).then(() => {
    sandy.kill('SIGKILL');
    return sandy.done;
  });
  await vendor.hold;
  await expectAnswer(w, cwd);
  expect(vendor).toMatchObject({ exchanges: 1, reuses: 0 });
  const servers = () => w.run(['pgrep', '-f', `${w.root}/.*codex app-server`]);
  await until(async () => (await servers()).code === 1, { timeoutMs: 30_000 });
});

test.for([CODEX, GEMINI, GROK])('an open $name takes up a lent token when the host renews it', async (agent) => {
  const { w, model, vendor } = await subscriber(agent.name, { SANDY_LOGINS: 'lend' });
  vendor.signIn();
  const cwd = w.workspace('app');
  const terminal = await openAgent(w, cwd, agent);
  await expectAnswerOn(terminal, model);
  vendor.expire();
  await lent(w, cwd, vendor);
  await expectAnswerOn(terminal, model);
  expect(await secretsInside(w, cwd)).toEqual(['access-secret']);
  expect(vendor).toMatchObject({ exchanges: 1, reuses: 0 });
});

test.for(['claude', 'gemini'])('%s starts on an expired login under broker', async (agent) => {
  const { w, vendor } = await subscriber(agent, { SANDY_LOGINS: `${agent}:broker` });
  vendor.signIn();
  vendor.expire();
  const cwd = w.workspace('app');
  await expectAnswer(w, cwd);
  expect(await secretsInside(w, cwd)).toEqual([]);
  expect(vendor).toMatchObject({ exchanges: 1, reuses: 0 });
});

test('a supervisor that takes over goes on renewing and lending the same account', async () => {
  const { w, vendor } = await subscriber('claude', { SANDY_ENGINE: 'docker' });
  vendor.signIn();
  const cwd = w.workspace('app');
  w.defer(() => w.sandy(['--stop'], { cwd }));
  expect(await w.sandy(['--start'], { cwd })).toMatchObject({ code: 0 });
  const pid = Number(readFileSync(join(w.sandyHome, 'sandboxes', `.${identifySandbox(cwd).id}.lock/pid`), 'utf8'));
  process.kill(pid, 'SIGKILL');
  await until(() => !existsSync(`/proc/${pid}/fd/0`));
  vendor.expire();
  const looser = { SANDY_LOGINS: 'copy', CLAUDE_CONFIG_DIR: w.workspace('other-account') };
  expect(await w.sandy(['--start'], { cwd, env: looser })).toMatchObject({ code: 0 });
  await lent(w, cwd, vendor);
  expect(await secretsInside(w, cwd)).toEqual(['access-secret']);
});

test('OpenCode borrows a ChatGPT token, and the launch says that only the host can renew it', async () => {
  const { w, vendor } = await subscriber('opencode', { OPENCODE_MODEL: 'openai/gpt-5.5' });
  vendor.signIn();
  const cwd = w.workspace('app');
  await expectAnswer(w, cwd);
  const box = await liveSandbox(w, cwd);
  expect(await secretsInside(w, box.cwd)).toEqual(['access-secret']);
  vendor.expire();
  await box.supervisor.waitFor(/OpenCode renews it only when you use it on the host/);
});

/** Waits until the host has renewed the login, and the sandbox holds the new token. */
async function lent(w: World, cwd: string, vendor) {
  const files = '~/.{claude/.credentials,codex/auth,gemini/oauth_creds,grok/auth}.json';
  const has = async () =>
    vendor.accessToken() &&
    (await w.sandy(['--exec', 'bash', '-c', `cat ${files}`], { cwd })).stdout.includes(vendor.accessToken());
  await until(has, { timeoutMs: 60_000 });
}
