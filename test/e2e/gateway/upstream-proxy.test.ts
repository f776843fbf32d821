import { createServer } from 'node:http';
import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { DUMMY_KEYS, liveSandbox, world } from '../../lab/index.ts';

test("the gateway and the broker go through the host's proxy, which alone can resolve the site", async () => {
  const w = world();
  const site = await w
    .host('site.example.com')
    .serve((request, response) => response.end(`${request.headers['x-api-key'] ?? 'site'} `));
  w.dnsName('site.example.com', []);
  await w.host('direct.example.com').serve((_, response) => response.end('direct '));
  w.host('printer.example.com', 'lan');
  const asked: string[] = [];
  const proxy = createServer((request, response) => {
    asked.push(`${request.url} ${request.headers['proxy-authorization']}`);
    response.end('plain ');
  }).on('connect', (request, client) => {
    asked.push(`${request.url} ${request.headers['proxy-authorization']}`);
    const server = connect(443, site.address, () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
    for (const end of [client, server]) end.on('error', () => end.destroy());
    client.pipe(server).pipe(client);
  });
  await w.host('proxy.example.com', 'lan').listen(proxy, 8080);
  const url = 'http://me:p%40ss@proxy.example.com:8080';
  const env = {
    HTTPS_PROXY: url,
    http_proxy: url,
    NO_PROXY: 'direct.example.com',
    ANTHROPIC_BASE_URL: 'https://site.example.com',
  };
  const box = await liveSandbox(w, w.workspace('app'), { env });

  const urls = 'https://site.example.com http://site.example.com/a https://direct.example.com $ANTHROPIC_BASE_URL/v1';
  const { stdout } = await box.sh(`curl -sS ${urls} http://printer.example.com; env | grep -c proxy.example`);
  expect(stdout).toMatch(new RegExp(`^site plain direct ${DUMMY_KEYS.ANTHROPIC_API_KEY} sandy refused .*\n0\n$`));
  const login = `Basic ${btoa('me:p@ss')}`;
  expect(asked).toEqual(
    ['site.example.com:443', 'http://site.example.com/a', 'site.example.com:443'].map((to) => `${to} ${login}`),
  );
});
