import { join } from 'node:path';
import dns from 'dns-packet';
import { expect, test } from 'vitest';
import { answerQuery } from '../../../src/guest/network/dns.ts';
import { Names } from '../../../src/guest/network/names.ts';
import { world } from '../../lab/index.ts';

test('each name has an address of its own, which a restarted guest still knows', async () => {
  const file = join(world().home, 'names');
  const names = new Names(file);
  const ask = async (name: string, type: 'A' | 'AAAA' = 'A') => {
    const { answers = [] } = dns.decode(await answerQuery(dns.encode({ questions: [{ name, type }] }), names));
    return answers.map((answer) => ('data' in answer ? String(answer.data) : ''));
  };
  const [[first = ''], [second]] = [await ask('a.com'), await ask('b.com')];
  expect(first).toMatch(/^127\./);
  expect(second).not.toBe(first);
  expect(await ask('A.COM')).toEqual([first]);
  expect(await ask('a.com', 'AAAA')).toEqual([]);
  expect(await ask('app.localhost')).toEqual(['127.0.0.1']);

  const restarted = new Names(file);
  expect(restarted.at(first)).toBe('a.com');
  expect([first, second]).not.toContain(restarted.addressOf('c.com'));
});
