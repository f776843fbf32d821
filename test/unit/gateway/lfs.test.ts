import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { parseEndpoint } from '../../../src/gateway/endpoint.ts';
import { GitHubBroker } from '../../../src/gateway/github/broker.ts';
import { world } from '../../lab/index.ts';

const batch = (operation: string, count = 1) =>
  JSON.stringify({ operation, objects: Array(count).fill({ oid: 'a'.repeat(64), size: 1 }) });

/** The body that would go on to GitHub with the token, or else the refusal. */
async function lent(path: string, body: string, headers = {}, scope: 'workspace' | 'all' = 'workspace') {
  const broker = new GitHubBroker({ scope, remotes: ['me/app'] }, { HOME: world().home, GH_TOKEN: 'dummy' });
  const server = createServer(async (incoming, response) => {
    const outbound = { target: parseEndpoint('github.com', 80), tls: false, path, mayUseGitHub: true };
    const passed = async ({ credential }) => (credential ? text(incoming.pipe(new PassThrough())) : 'no token');
    response.end(await broker.lend(outbound, incoming).then(passed, ({ message }) => message));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const sent = request({
    ...{ host: '127.0.0.1', port: (server.address() as AddressInfo).port, method: 'POST' },
    headers: { 'content-type': 'application/vnd.git-lfs+json; charset=utf-8', ...headers },
  }).end(body);
  return text((await once(sent, 'response'))[0]);
}

const BATCH = '/you/lib.git/info/lfs/objects/batch';

test('LFS downloads from anywhere, and uploads to a remote, with the body whole', async () => {
  for (const body of [batch('download'), batch('download', 600)]) expect(await lent(BATCH, body)).toBe(body);
  expect(await lent('/me/app.git/info/lfs/objects/batch', batch('upload'))).toBe(batch('upload'));
  expect(await lent(BATCH, batch('upload'), {}, 'all')).toBe(batch('upload'));
});

test.each([
  ['an upload', BATCH, batch('upload'), {}],
  ['a lock', '/you/lib.git/info/lfs/locks', batch('download'), {}],
  ['a repeated key', BATCH, '{"operation":"upload","operation":"download"}', {}],
  ['an escaped key', BATCH, '{"\\u006fperation":"upload","operation":"download"}', {}],
  ['a key in another case', BATCH, '{"operation":"download","Operation":"upload"}', {}],
  ['a query', `${BATCH}?operation=upload`, batch('download'), {}],
  ['a form', BATCH, batch('download'), { 'content-type': 'application/x-www-form-urlencoded' }],
  ['a body of unknown length', BATCH, batch('download'), { 'transfer-encoding': 'chunked' }],
])('elsewhere, %s is refused', async (_, path, body, headers) => {
  expect(await lent(path, body, headers)).toMatch(/you\/lib was not a remote.*lifts this$/);
});

test('elsewhere, a download of over 64 KiB is refused, with the setting that shortens it', async () => {
  expect(await lent(BATCH, batch('download', 3000))).toMatch(/not a remote.*64 KiB: lower lfs.transfer.batchSize$/);
});
