import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shellWord } from '../../../src/shared/text.ts';
import { DOCKER, NATIVE, on } from '../../lab/engines.ts';
import { SANDY, until, world } from '../../lab/index.ts';
import { inside } from '../handoff/kit.ts';
import { AGENTS, CLAUDE, MODELS, openAgent, pressEnterUntil, submit } from './kit.ts';

test('--agent all reaches four labelled prompts, and one exit leaves the rest', { timeout: 180_000 }, async () => {
  const w = on(DOCKER, world({ env: MODELS }));
  const cwd = w.workspace('app', { git: true });
  await w.model(() => ({ text: 'Unused.' }));
  const started = await w.sandy(['--start', '--agent', 'all'], { cwd });
  expect(started, started.stderr).toMatchObject({ code: 0 });
  w.defer(() => w.sandy(['--stop'], { cwd }));
  const terminal = w.terminal(['--attach'], { cwd, columns: 180, rows: 50 });
  for (const { prompt } of AGENTS.slice(0, 4)) await terminal.waitFor(prompt);
  await terminal.waitFor(/% ctx/);
  // Each has drawn itself anew for the size of this terminal, so no rule wraps.
  await until(() => !/(^|│)─{1,20} *(│|$)/m.test(terminal.screen()), { describe: terminal.screen });
  expect(terminal.screen()).toMatch(/─ claude ─.*─ gemini ─[\s\S]*─ opencode ─.*─ codex ─/);
  expect(terminal.screen()).toMatch(/claude,gemini,codex,opencode · app · daemon · permissive.*1 client/);

  // Its npm wrapper must pass the death of the real program on.
  const pane = "$(tmux list-panes -F '#{pane_pid}' -f '#{==:#{@sandy_pane_agent},codex}')";
  await inside(
    w,
    cwd,
    `pid=${pane}; until [[ $(readlink /proc/$pid/exe) = */codex ]]; do pid=$(pgrep -oP $pid) || exit; done; kill -9 $pid`,
  );
  await terminal.waitFor(/codex exited with status 137/);
  expect(terminal.screen()).toMatch(CLAUDE.prompt);
  expect((await inside(w, cwd, 'ls ~/.codex')).stdout).not.toContain('packages');
});

test('Claude resumes in a path with a dot and a space, and Shift+Enter makes a new line', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('my.app v2');
  const model = await w.model(() => ({ text: 'Noted-well.' }));
  const first = await openAgent(w, cwd, CLAUDE);
  first.type('größe');
  first.type('\x1b[13;2u');
  await submit(first, 'second-line', () => model.turns.length > 0);
  expect(model.turns[0].input).toContain('größe\nsecond-line');
  await first.waitFor(/Noted-well/);
  await first.close();
  await (await openAgent(w, cwd, CLAUDE)).waitFor(/Noted-well/);
});

test('colour, mouse, clipboard and notifications pass through, with an unknown TERM inside a tmux', async () => {
  const w = on(NATIVE, world({ env: { CMUX_WORKSPACE_ID: 'one' } }));
  const cwd = w.workspace('app');
  await w.model(() => ({ text: 'Unused.' }));
  await w.sandy(['--start'], { cwd });
  const record = join(w.root, 'terminal-bytes');
  const attach = `exec env TERM=no-such-terminal TMUX=/tmp/outer,1,0 ${SANDY.map(shellWord).join(' ')} --attach`;
  const terminal = w.terminalProgram(['script', '-qfc', attach, record], { cwd });
  // `script` outlives a closed window, but not the end of its command.
  w.defer(() => w.sandy(['--stop'], { cwd }));
  await terminal.waitFor(CLAUDE.prompt);
  const hook = `node -p "require('/home/claude/.claude/settings.json').hooks.Notification[0].hooks[0].command"`;
  w.write(
    join(cwd, 'show'),
    `printf '\\e[38;2;1;2;3mcolour\\e]52;c;aGk=\\a'; echo '{"message":"hi"}' | $(${hook}); exec cat`,
  );
  await inside(w, cwd, 'tmux split-window bash show');
  // The status bar's colour tells the mode: cyan for this one.
  const colour = (mode: string) =>
    inside(w, cwd, `tmux set -g @sandy_status 'claude · app · ${mode}' \\; display -p '#{E:@sandy_colour}'`);
  await until(() => existsSync(record) && /\[38;5;51m[^·]*claude · app/.test(readFileSync(record, 'utf8')));
  expect([(await colour('strict')).stdout, (await colour('no isolation')).stdout]).toEqual([
    'colour2\n',
    'colour208\n',
  ]);
  const wanted = ['38;2;1;2;3', '[?1006h', ';aGk=', '\x1b]777;notify;Claude Code;hi\x07'];
  const missing = () => wanted.filter((bytes) => !existsSync(record) || !readFileSync(record, 'utf8').includes(bytes));
  await until(() => missing().length === 0, { describe: () => JSON.stringify(missing()) });
});

test('--start leaves agents that have no credentials at their sign-in, and says so', async () => {
  const w = on(
    NATIVE,
    world({ env: { OPENAI_API_KEY: undefined, GEMINI_API_KEY: undefined, XAI_API_KEY: undefined } }),
  );
  const cwd = w.workspace('app');
  w.defer(() => w.sandy(['--stop'], { cwd }));
  const { code, stderr } = await w.sandy(['--start', '--agent', 'codex,gemini,grok'], { cwd });
  expect([code, stderr.match(/\w+(?= waits for a sign-in)/g)], stderr).toEqual([0, ['codex', 'gemini', 'grok']]);
  expect((await w.sandy(['--start'], { cwd })).code).toBe(0);
});

test('/login shows only a link that ends in a code, and the code signs Claude in', async () => {
  const w = on(NATIVE, world({ env: { ANTHROPIC_API_KEY: undefined } }));
  const exchanges = [];
  await w.host('platform.claude.com').serve(async (request, response) => {
    if (request.url?.endsWith('/oauth/token'))
      exchanges.push(JSON.parse(String(Buffer.concat(await request.toArray()))));
    const token = { access_token: 'dummy-access', refresh_token: 'dummy-refresh', expires_in: 3600 };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ ...token, scope: 'user:inference user:profile' }));
  });
  const terminal = await openAgent(w, w.workspace('app'), CLAUDE);
  await submit(terminal, '/login', () => terminal.screen().includes('Select login method'));
  terminal.press('Enter');
  await terminal.waitFor(/Paste code here/);
  const link = terminal.screen().replace(/\s/g, '');
  expect(link).not.toMatch(/localhost|\[sandy\]/);
  terminal.type('the-code#the-state');
  await pressEnterUntil(terminal, () => exchanges.length > 0);
  expect(exchanges[0]).toMatchObject({ code: 'the-code', redirect_uri: expect.not.stringContaining('localhost') });
  expect(link).toContain(createHash('sha256').update(exchanges[0].code_verifier).digest('base64url'));
  await terminal.waitFor(/Login successful/);
});
