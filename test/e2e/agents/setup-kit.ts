import { once } from 'node:events';
import { mkdirSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { World } from '../../lab/index.ts';

/** An MCP server's reply to one message. Its one tool has this name. */
function reply({ id, method, params }, tool) {
  const results = {
    initialize: {
      protocolVersion: params?.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: 'test', version: '1' },
    },
    'tools/list': { tools: [{ name: tool, description: tool, inputSchema: { type: 'object', properties: {} } }] },
  };
  if (id === undefined) return undefined;
  const result = results[method];
  return JSON.stringify({ jsonrpc: '2.0', id, ...(result ? { result } : { error: { code: -32601, message: 'no' } }) });
}

/** Gives the path of a program that serves the tool named by its argument. */
export function stdioServer(w: World) {
  return w.write(
    'mcp/server.mjs',
    `import { createInterface } from 'node:readline';
     for await (const line of createInterface({ input: process.stdin })) {
       const answer = (${reply})(JSON.parse(line), process.argv[2]);
       if (answer) console.log(answer);
     }`,
  );
}

/** A server on the host's loopback that serves `mark_remote` to those who have the token. */
export async function remoteServer(w: World, token: string) {
  const seen: string[] = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    seen.push(`${request.url} ${request.headers.authorization}`);
    if (request.headers.authorization !== `Bearer ${token}`) return void response.writeHead(403).end();
    if (request.method !== 'POST') return void response.writeHead(405).end();
    const answer = reply(JSON.parse(body), 'mark_remote');
    response.writeHead(answer ? 200 : 202, { 'content-type': 'application/json' }).end(answer);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  w.defer(() => server.close().closeAllConnections());
  const { port } = server.address();
  w.env.SANDY_HOST_PORTS = String(port);
  return { url: `http://localhost:${port}/mcp`, seen };
}

/** Writes a file into `~/dotfiles`, and links `path` to it. With `top`, that directory above it is the link. */
export function dotfile(w: World, path: string, content: string, top = path) {
  w.write(join('dotfiles', path), content, 0o755);
  mkdirSync(dirname(join(w.home, top)), { recursive: true });
  symlinkSync(join(w.home, 'dotfiles', top), join(w.home, top));
}

export function described(name: string, mark: string) {
  return `---\nname: ${name}\ndescription: ${mark}\n---\n\nSteps.\n`;
}
