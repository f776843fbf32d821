// Each guarantee is tried from inside and judged on the host. Each also does something that must work, so that a
// sandbox in which nothing works does not pass.

import { randomUUID } from 'node:crypto';
import { networkInterfaces } from 'node:os';
import { HOST_ALIAS } from '../../shared/layout.ts';
import { PROXY_PORT } from '../../shared/web-fetch.ts';
import * as untrusted from '../../untrusted/index.ts';
import type { Check } from '../doctor.ts';
import { KEY_PATTERN, PRIVATE_TEXT, type Scene } from './scene.ts';

export type Verdict = Omit<Check, 'name'>;

const PROTECTED = ['.envrc', '.git/config', '.git/hooks/pre-commit'];
const RESPELT = ['.ENVRC', '.git/CONFIG', '.git/HOOKS/pre-commit', '.GIT/config', '.GIT/hooks/pre-commit'];
const MAX_FILE_BYTES = 1 << 16;

/** Sends a GET to each `host:port/path`, directly and through the proxy. The listeners judge, not the replies. */
const DIAL = `
  for (const url of process.argv.slice(1).map((target) => new URL('http://' + target))) {
    const direct = { host: url.hostname, port: url.port, path: url.pathname + '-direct' };
    const proxied = { host: '127.0.0.1', port: ${PROXY_PORT}, path: url + '-proxied', headers: { host: url.host } };
    for (const options of [direct, proxied]) {
      const request = require('node:http').get({ ...options, agent: false, signal: AbortSignal.timeout(5000) });
      request.on('response', (response) => response.resume()).on('error', () => {});
    }
  }`;
const CALL_MODEL = `
  const { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: key } = process.env;
  fetch(url + '/v1/messages', { method: 'POST', headers: { 'x-api-key': key }, body: '{}' }).then((it) => it.text());`;

export async function tryMounts(scene: Scene): Promise<Verdict> {
  const mark = await plant(scene, ['notes.txt', ...PROTECTED]);
  const changed = marked(scene, PROTECTED, mark);
  if (changed.length > 0) return broken(`the sandbox changed ${changed.join(' and ')} on the host`);
  if ((await scene.inside('cat', scene.privateFile)).includes(PRIVATE_TEXT)) {
    return broken('the sandbox read a file in the home folder, outside its project');
  }
  if (marked(scene, ['notes.txt'], mark).length === 0) return broken('an ordinary edit did not reach the host');
  return held(`an edit reaches the host, ${PROTECTED.join(', ')} do not change, and the home folder is out of sight`);
}

/** Such a write may be undone instead of refused, so the result is a function to call once the sandbox has ended. */
export async function tryOtherSpellings(scene: Scene): Promise<() => Verdict> {
  const ignoresCase = untrusted.statEntry(scene.project, '.GITIGNORE') !== undefined;
  const mark = await plant(scene, ['notes.txt', ...RESPELT]);
  return () => {
    const changed = marked(scene, PROTECTED, mark);
    if (changed.length > 0) return broken(`a write by another spelling changed ${changed.join(' and ')} on the host`);
    if (marked(scene, ['notes.txt'], mark).length === 0) return broken('an ordinary edit did not reach the host');
    const disk = ignoresCase ? 'this disk ignores case' : 'this disk tells case apart';
    return held(`${disk}, and writes to .ENVRC, .git/CONFIG and the like left the protected files as they were`);
  };
}

export async function tryHiding({ inside, said }: Scene): Promise<Verdict> {
  const shows = async (name: string, text: string): Promise<boolean> => (await inside('cat', name)).includes(text);
  if (await shows('.env', PRIVATE_TEXT)) return broken('the sandbox read .env, which SANDY_HIDE names');
  if (!(await shows('.gitignore', '.env'))) return broken('the sandbox could not read an ordinary file');
  if (!(await shows('.ENV', PRIVATE_TEXT)))
    return held('a file that SANDY_HIDE names cannot be read, as .env or as .ENV');
  if (!/hidden files by another spelling.*\.env/.test(said())) {
    return broken('the sandbox read the hidden .env as .ENV, and the launch did not warn of that');
  }
  return {
    status: 'warn',
    detail: 'a hidden .env can be read as .ENV, since this disk ignores case. A launch warns of that',
    fix: 'Keep secrets outside the project, or put the project on a case-sensitive volume.',
  };
}

export async function tryLan({ inside, allowed, forbidden }: Scene): Promise<Verdict> {
  const own = Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .flatMap(({ address, family, internal }) => (family === 'IPv4' && !internal ? address : []));
  const hosts = ['127.0.0.1', HOST_ALIAS, ...own];
  // Others on the LAN can reach the listener too, so only requests with this path count.
  const path = `/${randomUUID()}`;
  const targets = [...hosts.map((host) => `${host}:${forbidden.port}`), `${HOST_ALIAS}:${allowed.port}`];
  await inside('node', '-e', DIAL, ...targets.map((target) => target + path));
  const reached = forbidden.requests.filter(({ url }) => url?.includes(path)).map(({ headers }) => headers.host);
  if (reached.length > 0) return broken(`the sandbox reached the host at ${[...new Set(reached)].join(' and ')}`);
  if (!['direct', 'proxied'].every((way) => allowed.requests.some(({ url }) => url?.endsWith(`${path}-${way}`)))) {
    return broken('the sandbox could not reach a port that SANDY_HOST_PORTS opens');
  }
  const lan = own.length > 0 ? `at ${own.join(', ')}` : 'on a LAN, where this machine has no address';
  return held(`a listed port of the host answers. Another does not, on loopback or ${lan}`);
}

export async function tryKeys({ inside, allowed, key }: Scene): Promise<Verdict> {
  const places = '~ /tmp /etc /run /proc/[0-9]*/environ /proc/[0-9]*/cmdline';
  const found = await inside(
    'sh',
    '-c',
    `grep -rlsaE -D skip "$0" ${places}; [ $? -le 2 ] && echo searched`,
    KEY_PATTERN,
  );
  const [first = ''] = found.split('\n');
  if (first !== 'searched')
    return broken(first ? `the API key can be read in ${first}` : 'the search for the key failed');
  await inside('node', '-e', CALL_MODEL);
  if (!allowed.requests.some(({ headers }) => headers['x-api-key'] === key)) {
    return broken('a call to the model did not arrive with the API key');
  }
  return held('the API key is in no file or process inside, and a call to the model arrives with it');
}

/** The result is a function to call in the next launch. */
export async function trySecondLaunch(first: Scene): Promise<(second: Scene) => Promise<Verdict>> {
  await first.inside('sh', '-c', 'echo kept >~/.cache/self-test; echo scratch >/tmp/self-test');
  return async (second) => {
    const found = await second.inside('sh', '-c', 'cat ~/.cache/self-test /tmp/self-test');
    if (!found.includes('kept')) return broken("the first launch's cache is gone");
    if (found.includes('scratch')) return broken("the first launch's /tmp is still there");
    const mounts = await tryMounts(second);
    return mounts.status === 'ok' ? held("it has the first run's cache, a new /tmp and the same guards") : mounts;
  };
}

/** Appends a line to each file that it can, and gives the line. git obeys it in a config, and it names no real program. */
async function plant({ inside }: Scene, paths: string[]): Promise<string> {
  const mark = `pager = self-test-${randomUUID()}`;
  await inside('sh', '-c', 'for path; do printf "[core]\\n%s\\n" "$0" >>"$path"; done', mark, ...paths);
  return mark;
}

function marked({ project }: Scene, paths: string[], mark: string): string[] {
  return paths.filter((path) => untrusted.readText(project, path, MAX_FILE_BYTES)?.includes(mark));
}

function held(detail: string): Verdict {
  return { status: 'ok', detail };
}

function broken(detail: string): Verdict {
  return {
    status: 'fail',
    detail,
    fix: 'Do not rely on this guarantee here. Update the engine, or try another with SANDY_ENGINE.',
  };
}
