import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { messageOf, relayTelegram } from '../../../src/channels/telegram-relay.ts';
import { world } from '../../lab/index.ts';

test('no text can start with a command character, or hold a control character other than a line feed', () => {
  const property = fc.property(
    fc.string({ unit: 'binary' }),
    fc.constantFrom('!', '/', '\x1b[201~', '\r', ''),
    (text, start) => {
      expect(messageOf({ update_id: 1, message: { from: { id: 7 }, text: start + text } }, ['7'])).toMatch(
        /^\[sandy\] Telegram(\P{Cc}|\n)*$/u,
      );
    },
  );
  fc.assert(property, { seed: 1 });
});

test('whatever shape an update has, only an allowed sender is heard', () => {
  fc.assert(
    fc.property(fc.jsonValue(), (message) => messageOf({ update_id: 1, message }, ['7']) === undefined),
    { seed: 1 },
  );
});

test('a message waits out a dialog, an unknown outcome is not retried, and a refused token ends the relay', async () => {
  const events: string[] = [];
  const replies = [
    { ok: true, result: [{ update_id: 5, message: { from: { id: 7 }, text: 'hello' } }] },
    { ok: false, status: 401, description: 'Unauthorized' },
  ];
  const obstacles = ['a dialog'];
  const api = { botId: '1', call: async (_, { offset }) => events.push(`poll ${offset}`) && replies.shift() };
  const listener = {
    canNotify: async () => events.push('look') && { blocked: obstacles.shift() },
    notify: async () => events.push('notify') && { outcome: 'unknown' },
    warn: () => events.push('warn'),
  };
  const relay = relayTelegram(
    api,
    { senders: ['7'], offsetFile: join(world().root, 'offset') },
    listener,
    new AbortController().signal,
  );
  await expect(relay).rejects.toThrow('TELEGRAM_BOT_TOKEN');
  expect(events).toEqual(['poll undefined', 'look', 'look', 'notify', 'warn', 'poll 6']);
});

test('a second poller is named once, also after another fault', async () => {
  const replies = [500, 409, 409, 409, 401].map((status) => ({ ok: false, status, retryAfterSeconds: 0.001 }));
  const warnings: string[] = [];
  const relay = relayTelegram(
    { botId: '1', call: async () => replies.shift() },
    { senders: ['7'], offsetFile: join(world().root, 'offset') },
    { warn: (text) => warnings.push(text) },
    new AbortController().signal,
  );
  await expect(relay).rejects.toThrow('TELEGRAM_BOT_TOKEN');
  expect(warnings).toEqual([expect.stringContaining('Another program')]);
});
