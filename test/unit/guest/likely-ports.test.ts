import fc from 'fast-check';
import { expect, test } from 'vitest';
import { failedConnection, likelyPorts } from '../../../src/guest/network/likely-ports.ts';

const SEEDED = { seed: 15, numRuns: 200 };
const names = fc.domain().map((name) => name.toLowerCase());
const ports = fc.integer({ min: 10_000, max: 65_535 });

test("the port that a client states is among the likely ones, and its own server's is not", () => {
  const spellings = (name: string, port: number): [string, string[]][] => [
    [`psql -h ${name} -p ${port}`, []],
    [`mysql -h${name} -P${port}`, []],
    [`nc ${name.toUpperCase()} ${port}`, []],
    [`curl https://me:pw@${name}:${port}/`, []],
    ['node app.js --port 3000', [`DATABASE_URL=postgres://${name}:${port}/app`]],
    ['psql', [`PGPORT=${port}`, 'A=', 'B=', 'C=', 'D=', `PGHOST=${name}`]],
    ['app', ['db:', `  host: ${name}`, `  port: ${port}`]],
  ];
  fc.assert(
    fc.property(names, ports, (name, port) => {
      for (const [command, lines] of spellings(name, port)) {
        const likely = likelyPorts(name, { command, lines: ['PORT=3000', '', '', '', ...lines] }, true);
        expect(likely, command).toContain(port);
        expect(likely, command).not.toContain(3000);
      }
    }),
    SEEDED,
  );
});

test('a web address, or a longer name that ends in this one, opens no port', () => {
  for (const command of ['curl https://a.com/8080', 'nc data.com 4444', 'nc a.com.org 4444']) {
    expect(likelyPorts('a.com', { command, lines: [] }, true)).toEqual([]);
  }
  expect(likelyPorts('a.com', { command: 'app', lines: [] }, false)).toContain(5432);
});

test('any text gives a bounded list of valid ports', () => {
  const text = fc.array(
    fc.oneof(fc.string(), fc.nat(99_999).map(String), fc.constantFrom('a.com', 'a.com:', 'host=')),
    { maxLength: 60 },
  );
  fc.assert(
    fc.property(text, text, fc.constantFrom('', ' '), (words, lines, glue) => {
      const likely = likelyPorts('a.com', { command: words.join(glue), lines }, false);
      expect(likely.length).toBeLessThan(50);
      expect(likely.every((port) => Number.isInteger(port) && port >= 1 && port <= 65_535)).toBe(true);
    }),
    SEEDED,
  );
});

test.each([
  ['Error: connect ECONNREFUSED 127.64.0.1:5433', '127.64.0.1'],
  ["curl: (7) Failed to connect to localhost port 5433 after 0 ms: Couldn't connect to server", 'localhost'],
  ['psql: error: connection to server at "db" (127.64.0.1), port 5433 failed: Connection refused', '127.64.0.1'],
  ['2026/01/02 10:20:30 dial tcp 127.64.0.1:5433: connect: connection refused', '127.64.0.1'],
  ["HTTPConnectionPool(host='db.example', port=5433): [Errno 111] Connection refused", 'db.example'],
  ['2026-01-02T10:20:30Z app.js:12 connect ECONNREFUSED 127.0.0.1:5433', '127.0.0.1'],
  ['npm error FetchError: request to http://localhost:5433/a failed, reason: ', 'localhost'],
  ['listening on localhost:5433', undefined],
])('the place in %j', (line, host) => {
  expect(failedConnection(`before\n${line}\nafter\n`)).toEqual(host && { host, port: 5433 });
});
