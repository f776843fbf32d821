import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { EgressLog } from '../../../src/gateway/egress-log.ts';
import { Refusal } from '../../../src/gateway/failure.ts';
import { readAdditions, readReport, savedHosts, saveHosts } from '../../../src/gateway/stored.ts';
import { Traffic } from '../../../src/gateway/traffic.ts';
import { world } from '../../lab/index.ts';

test('the frozen samples open', () => {
  const folder = join(import.meta.dirname, '../../fixtures/gateway');
  expect(savedHosts(folder)).toEqual(['db.example.com:5432']);
  expect(readAdditions(folder).published).toEqual([{ host: 8080, sandbox: 3000 }]);
  expect(readReport(folder)?.hosts[0]?.bytes_received).toBe(5200);
});

test('a damaged list of saved hosts is reported, and not written over', () => {
  const w = world();
  const path = w.write('allowed-hosts.json', '{"format": 2}');
  expect(() => saveHosts(w.home, ['a.com'])).toThrow('damaged');
  expect(readFileSync(path, 'utf8')).toBe('{"format": 2}');
});

test('the log and the table of hosts are capped, and hold no control characters', () => {
  const log = new EgressLog(world().home, false);
  const traffic = new Traffic({ log: (line) => log.write(line), refused: () => undefined, logAllowed: false });
  for (let count = 0; count < 10_000; count++) {
    traffic.failed({ host: `\x1b[2J\n${count}${'a'.repeat(300)}`, port: 443 }, new Refusal('\x07'.padEnd(400, 'b')));
  }
  expect(Math.ceil(statSync(log.path).size / 2 ** 16)).toBe(4 * 16);
  const text = readFileSync(log.path, 'utf8');
  expect(text.slice(-100)).toContain('the log is full');
  expect(/\p{Cc}/u.test(text.replaceAll('\n', ''))).toBe(false);
  expect(traffic.snapshot()).toHaveLength(2001);
  expect(traffic.snapshot().at(-1)).toMatchObject({ host: '(others)', refused: 8000 });
});
