import { spawn } from 'node:child_process';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';

/** Answers a request of git's from the bare repositories in `root`. `user` may push. */
export async function serveRepositories(
  root: string,
  user: string | undefined,
  request: IncomingMessage,
  response: ServerResponse,
) {
  const [path, query = ''] = (request.url ?? '').split('?');
  const env = {
    ...{ PATH: process.env.PATH, GIT_PROJECT_ROOT: root, GIT_HTTP_EXPORT_ALL: '1', REMOTE_USER: user },
    ...{ PATH_INFO: path, QUERY_STRING: query, REQUEST_METHOD: request.method },
    CONTENT_TYPE: request.headers['content-type'],
  };
  const backend = spawn('git', ['http-backend'], { env });
  request.pipe(backend.stdin);
  const output = await buffer(backend.stdout);
  const split = output.indexOf('\r\n\r\n');
  response.writeHead(200, output.toString('latin1', 0, split).split(/: |\r\n/)).end(output.subarray(split + 4));
}
