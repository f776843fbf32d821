// Subscription logins: the real CLIs, on the host and inside, against vendors whose refresh tokens work once.
import { expect, test } from 'vitest';
import { liveSandbox, until, type World } from '../../lab/index.ts';
import { CLAUDE, CODEX, GEMINI, GROK, openAgent, submit } from './kit.ts';
import { secretsInside, subscriber } from './login-kit.ts';

let questions = 0;

/** One headless turn. `answered` tells whether the model's reply came back. */
async function ask(w: World, cwd: string, env = {}) {
  const question = `question-${++questions}`;
  const { stdout, stderr } = await w.sandy(['-p', question], { cwd, env });
  return { answered: stdout.includes(`Answered ${question}.`), output: stdout + stderr };
}

async function expectAnswer(w: World, cwd: string, env = {}) {
  const { answered, output } = await ask(w, cwd, env);
  expect(answered, output).toBe(true);
}

async function expectAnswerOn(terminal, model) {
  const question = `question-${++questions}`;
  await submit(terminal, question, () => model.heard(question));
  await terminal.waitFor(new RegExp(`Answered ${question}\\.`));
}

test.for([
  { agent: CLAUDE, engines: ['docker', 'podman'], inside: ['access-secret'], onHost: ['-p'], logOut: 'auth logout' },
  { agent: CODEX, engines: ['docker', 'native'], inside: [], onHost: ['exec', '--skip-git-repo-check'], logOut: 'logout' },
])(
  'three sandboxes and the host share the login of $agent.name across two renewals',
  { timeout: 300_000 },
  async ({ agent, engines, inside, onHost, logOut }) => {
    const { w, model, vendor } = await subscriber(agent.name);
    vendor.signIn();
    const first = { cwd: w.workspace('open'), env: {} };
    const others = engines.map((engine) => ({ cwd: w.workspace(engine), env: { SANDY_ENGINE: engine } }));
    const [terminal, ...live] = await Promise.all([
      openAgent(w, first.cwd, agent),
      ...others.map(({ cwd, env }) => liveSandbox(w, cwd, { env })),
    ]);
    const askAll = () =>
      Promise.all([expectAnswerOn(terminal, model), ...others.map(({ cwd, env }) => expectAnswer(w, cwd, env))]);
    await askAll();
    expect(vendor.exchanges).toBe(0);

    // A laptop sleeps through the expiry.
    for (const { supervisor } of live) supervisor.kill('SIGSTOP');
    vendor.expire();
    for (const { supervisor } of live) supervisor.kill('SIGCONT');
    await until(() => vendor.exchanges > 0 || inside.length === 0);
    await askAll();
    expect(vendor.exchanges).toBe(1);

    // With a lent token, the turn that meets the 401 fails. The broker's agent tries again by itself.
    vendor.refuseAccess();
    const refused = await Promise.all(others.map(({ cwd, env }) => ask(w, cwd, env)));
    if (inside.length === 0) expect(refused).toMatchObject([{ answered: true }, { answered: true }]);
    await until(() => vendor.exchanges > 1);
    await askAll();

    for (const { cwd, env } of [first, ...others]) expect(await secretsInside(w, cwd, env)).toEqual(inside);
    const login = vendor.hostLogin();
    expect(await live[0].sh(`${agent.name} ${logOut}`)).toMatchObject({ code: 0 });
    expect(vendor.hostLogin()).toBe(login);
    const own = await w.run([agent.name, ...onHost, 'question-0'], { cwd: w.workspace('plain') });
    expect(own.stdout, own.stderr).toContain('Answered question-0.');
    expect(vendor).toMatchObject({ exchanges: 2, reuses: 0 });
  },
);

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
  expect(await ask(w, box.cwd)).toMatchObject({ answered: false, output: expect.stringMatching(advice) });
  await box.supervisor.waitFor(advice);
  expect(vendor.hostLogin()).toBe(login);

  vendor.signIn();
  await expectAnswer(w, box.cwd);
  const { sandboxes } = JSON.parse((await box.sandy('--usage', '--json')).stdout);
  expect(sandboxes[0].agents).toMatchObject([{ metered: true, models: [{ estimated_requests: 0, total_tokens: 2 }] }]);
});

test.for([
  { agent: CODEX, mode: 'lend' },
  { agent: GEMINI, mode: 'lend' },
  { agent: GROK, mode: 'lend' },
])('an open $agent.name takes up a renewed token under $mode', async ({ agent, mode }) => {
  const { w, model, vendor } = await subscriber(agent.name, { SANDY_LOGINS: mode });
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

test.for([
  { agent: 'claude', mode: 'broker', inside: [] },
  { agent: 'gemini', mode: 'broker', inside: [] },
])('$agent starts with an expired login under $mode', async ({ agent, mode, inside }) => {
  const { w, vendor } = await subscriber(agent, { SANDY_LOGINS: `${agent}:${mode}` });
  vendor.signIn();
  vendor.expire();
  const box = await liveSandbox(w, w.workspace('app'));
  await expectAnswer(w, box.cwd);
  expect(await secretsInside(w, box.cwd)).toEqual(inside);
  expect(vendor).toMatchObject({ exchanges: 1, reuses: 0 });
});

test('a headless Grok that starts on an expired or a refused token gets the login renewed', async () => {
  const { w, vendor } = await subscriber('grok');
  const cwd = w.workspace('app');
  vendor.signIn();
  vendor.expire();
  await expectAnswer(w, cwd);
  vendor.refuseAccess();
  expect(await ask(w, cwd)).toMatchObject({ answered: false });
  await until(() => vendor.exchanges === 2);
  await expectAnswer(w, cwd);
});

test('OpenCode borrows a ChatGPT token, and the launch says that only the host can renew it', async () => {
  const { w, vendor } = await subscriber('opencode', { OPENCODE_MODEL: 'openai/gpt-5.5' });
  vendor.signIn();
  const box = await liveSandbox(w, w.workspace('app'));
  await expectAnswer(w, box.cwd);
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
