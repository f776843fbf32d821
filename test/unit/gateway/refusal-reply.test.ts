import { Duplex } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Refusal } from '../../../src/gateway/failure.ts';
import { refusalReply } from '../../../src/gateway/refusal-reply.ts';

const TEXT = 'sandy refused db:1: no';

function replyTo(first: Uint8Array | string, port = 1) {
  const client = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  client.push(first);
  client.push(null);
  return refusalReply(client, new Refusal('no'), 'db:1', port);
}

test("a refusal takes the form of the client's protocol", async () => {
  expect(await replyTo('*1\r\n$4\r\nPING\r\n')).toBe(`-ERR ${TEXT}\r\n`);
  expect(await replyTo('GET / HTTP/1.1\r\n')).toMatch(/^HTTP\/1.1 403 /);
  expect(await replyTo(Buffer.from([22, 3, 1, 0, 0]))).toEqual(Buffer.from([21, 3, 3, 0, 2, 2, 49]));
  expect(await replyTo('', 3306)).toEqual(Buffer.from([TEXT.length + 3, 0, 0, 0, 255, 106, 4, ...Buffer.from(TEXT)]));
  expect(await replyTo('')).toBeUndefined();
});

test('bytes of no known protocol get no reply', async () => {
  const unknown = fc.uint8Array({ minLength: 1 }).filter(([first]) => first > 90);
  await fc.assert(
    fc.asyncProperty(unknown, async (bytes) => (await replyTo(bytes)) === undefined),
    { seed: 15 },
  );
});
