import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { NATIVE, on, until, type World, world } from '../../lab/index.ts';

const TOKEN = '4242:dummy-bot-token-5d1c9e77a0b3';
const RELAYED = {
  SANDY_AGENT: 'claude,codex',
  SANDY_CHANNELS: 'telegram',
  TELEGRAM_BOT_TOKEN: TOKEN,
  TELEGRAM_ALLOWED_SENDERS: '7, 8',
};

/** The Bot API's `getUpdates`: an offset confirms all before it, and a poll is held until there is something. */
async function telegram(w: World) {
  const bot = {
    updates: [] as { update_id: number }[],
    faults: [] as [number, object][],
    polls: [] as { at: number; timeout: number }[],
    next: 100,
  };
  await w.host('api.telegram.org').serve(async (request, response) => {
    const { offset = 0, timeout } = JSON.parse(await text(request));
    bot.polls.push({ at: performance.now(), timeout });
    const [status, fault] =
      request.url === `/bot${TOKEN}/getUpdates` ? (bot.faults.shift() ?? []) : [401, { description: 'Unauthorized' }];
    if (status) return void response.writeHead(status).end(JSON.stringify({ ok: false, error_code: status, ...fault }));
    bot.updates = bot.updates.filter(({ update_id }) => update_id >= offset);
    await until(() => bot.updates.length > 0 || request.socket.destroyed, { timeoutMs: 100_000 });
    response.end(JSON.stringify({ ok: true, result: bot.updates }));
  });
  return {
    bot,
    send: (id: number, content: object) =>
      bot.updates.push({ update_id: bot.next++, message: { from: { id }, ...content } }),
  };
}

test('the relay gives allowed text to the agent once, as text, through every fault of the Bot API', async () => {
  const w = on(NATIVE, world({ env: RELAYED }));
  const cwd = w.workspace('app');
  const model = await w.model(() => ({ text: 'Noted' }));
  const { bot, send } = await telegram(w);
  bot.faults.push(
    [409, { description: 'Conflict: terminated by other getUpdates request' }],
    [429, { parameters: { retry_after: 3 } }],
  );
  send(9, { text: 'from a stranger' });
  send(7, { sticker: {} });
  send(7, { text: '!touch ran' });
  send(8, { text: '/exit' });
  w.defer(() => w.sandy(['--stop'], { cwd }));
  const started = await w.sandy(['--start', '-vvv'], { cwd });
  await until(() => model.heard('from 8: /exit'));
  expect([model.heard('from 7: !touch ran'), model.heard('from a stranger'), existsSync(join(cwd, 'ran'))]).toEqual([
    true,
    false,
    false,
  ]);
  expect(bot.polls[2].at - bot.polls[1].at).toBeGreaterThan(2900);
  expect(bot.polls[0].timeout).toBeGreaterThan(0);

  const search = await w.sandy(
    ['--exec', 'sh', '-c', 'grep -rlsa -D skip "dummy-bot-toke[n]" ~ /tmp /proc/[0-9]*/environ'],
    { cwd },
  );
  const stopped = await w.sandy(['--stop'], { cwd });
  const said = started.stderr + stopped.stderr;
  expect(said).toContain("Another program is taking this bot's messages");
  expect([
    search.stdout,
    said.includes(TOKEN),
    (await w.run(['grep', '-rl', TOKEN, join(w.sandyHome, 'sandboxes')])).stdout,
  ]).toEqual(['', false, '']);

  // Telegram has not heard the last confirmation, so it offers the message again.
  bot.updates = [{ update_id: 103, message: { from: { id: 8 }, text: 'a second copy' } }];
  send(7, { text: 'after the restart' });
  await w.sandy(['--start'], { cwd });
  await until(() => model.heard('after the restart'));
  expect(model.heard('a second copy')).toBe(false);
});

test.each([
  [{ TELEGRAM_ALLOWED_SENDERS: '' }, 'does not start without TELEGRAM_ALLOWED_SENDERS'],
  [{ TELEGRAM_BOT_TOKEN: '' }, 'does not start without TELEGRAM_BOT_TOKEN'],
  [{ SANDY_CHANNELS: 'discord' }, 'Discord works only with Claude Code alone'],
  [{ SANDY_CHANNELS: 'irc' }, 'The channel irc works only with Claude Code alone'],
])('%j is refused', async (env, message) => {
  const w = on(NATIVE, world({ env: { ...RELAYED, ...env } }));
  expect(await w.sandy(['--start'], { cwd: w.workspace('app') })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(message),
  });
  expect(existsSync(join(w.sandyHome, 'sandboxes'))).toBe(false);
});

test('Claude alone gets its own plugins, from the marketplace, which is then refreshed', async () => {
  const w = on(
    NATIVE,
    world({
      env: {
        ...RELAYED,
        SANDY_AGENT: 'claude',
        SANDY_CHANNELS: 'telegram,discord,imessage',
        DISCORD_BOT_TOKEN: 'dummy-discord',
        SANDY_GITHUB: 'off',
      },
    }),
  );
  const cwd = w.workspace('app');
  const plugins = ['telegram', 'discord', 'imessage'].map((name) => ({ name, source: `./${name}` }));
  const market = w.workspace('market', {
    git: true,
    files: {
      '.claude-plugin/marketplace.json': JSON.stringify({
        name: 'claude-plugins-official',
        owner: { name: 'A stand-in' },
        plugins,
      }),
      ...Object.fromEntries(
        plugins.map(({ name }) => [`${name}/.claude-plugin/plugin.json`, JSON.stringify({ name, version: '1.0.0' })]),
      ),
    },
  });
  let fetches = 0;
  await w.host('github.com').serve(async (request, response) => {
    if (!request.url?.startsWith('/anthropics/claude-plugins-official')) return void response.writeHead(404).end();
    const advertises = request.method === 'GET';
    fetches += Number(advertises);
    const input = Buffer.concat(await request.toArray());
    const { stdoutBytes } = await w.run(
      ['git', 'upload-pack', '--stateless-rpc', ...(advertises ? ['--advertise-refs'] : []), market],
      { input },
    );
    response.writeHead(200, {
      'content-type': `application/x-git-upload-pack-${advertises ? 'advertisement' : 'result'}`,
    });
    response.end(Buffer.concat([Buffer.from(advertises ? '001e# service=git-upload-pack\n0000' : ''), stdoutBytes]));
  });
  const state = (path: string) =>
    readFileSync(join(w.sandyHome, 'sandboxes', identifySandbox(cwd).id, 'claude', path), 'utf8');
  w.defer(() => w.sandy(['--stop'], { cwd }));

  const started = await w.sandy(['--start'], { cwd });
  expect(started).toMatchObject({ code: 0, stderr: expect.not.stringContaining('could not be installed') });
  expect(started.stderr).toContain("the telegram bot's token");
  expect(JSON.parse(state('settings.json')).enabledPlugins).toEqual({
    'telegram@claude-plugins-official': true,
    'discord@claude-plugins-official': true,
    'imessage@claude-plugins-official': true,
  });
  expect(state('channels/telegram/.env')).toBe(`TELEGRAM_BOT_TOKEN=${TOKEN}\n`);
  expect(JSON.parse(state('channels/telegram/access.json'))).toEqual({
    dmPolicy: 'allowlist',
    allowFrom: ['7', '8'],
    groups: {},
    pending: {},
  });
  expect(JSON.parse(state('channels/discord/access.json')).dmPolicy).toBe('pairing');
  const commandLine = await w.sandy(['--exec', 'sh', '-c', 'cat /proc/$(pgrep -ox claude)/cmdline'], { cwd });
  expect(commandLine.stdout).toContain('plugin:discord@claude-plugins-official');

  await w.sandy(['--stop'], { cwd });
  const stamp = w.write(
    join(w.sandyHome, 'sandboxes', identifySandbox(cwd).id, 'claude/plugins/.marketplace_updated'),
    '1\n',
  );
  const before = fetches;
  await w.sandy(['--start'], { cwd, env: { SANDY_CHANNELS: '' } });
  await until(() => fetches > before && Number(readFileSync(stamp, 'utf8')) > 1);
});

test('a channel from another marketplace is passed on to Claude', async () => {
  const w = world({ env: { SANDY_CHANNELS: 'plugin:telegram@my-market' } });
  const { guest } = JSON.parse((await w.sandy(['--print-plan'], { cwd: w.workspace('app') })).stdout);
  expect(guest.agents[0].options.flags).toContain('--channels=plugin:telegram@my-market');
});
