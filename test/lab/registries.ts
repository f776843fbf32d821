// Package registries on the lab's stand-in internet. They serve what test/lab/setup/tools.sh fetched.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createReadStream, readdirSync, readFileSync, statSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { basename, join, normalize } from 'node:path';
import { readText } from '../../src/shared/files.ts';
import type { World } from './world.ts';

export interface Registry {
  /** Ends in a slash. */
  url: string;
  /** The path of each request so far. */
  requests: string[];
}

interface Tarball {
  file: string;
  integrity: string;
  manifest: { name: string; version: string };
}

interface NpmCacheEntry {
  integrity: string;
  metadata: Record<'reqHeaders' | 'resHeaders', Record<string, string | undefined>>;
}

const described = new Map<string, Tarball>();

/** An npm registry for the tarballs in `folder`. Each package's latest version is its highest. */
export function serveNpm(w: World, name: string, folder: string): Promise<Registry> {
  const tarballs = readdirSync(folder)
    .map((file) => describeTarball(join(folder, file)))
    .sort((a, b) => a.manifest.version.localeCompare(b.manifest.version, 'en', { numeric: true }));
  return serve(w, name, (path, response, url) => {
    if (path.endsWith('.tgz')) return sendFile(join(folder, basename(path)), response);
    const found = tarballs.filter(({ manifest }) => `/${manifest.name}` === path);
    const latest = found.at(-1)?.manifest;
    if (!latest) return void response.writeHead(404).end('{}');
    const versions = found.map(({ file, integrity, manifest }) => [
      manifest.version,
      { ...manifest, dist: { integrity, tarball: `${url}${manifest.name}/-/${basename(file)}` } },
    ]);
    response.writeHead(200, { 'content-type': 'application/json' }).end(
      JSON.stringify({
        name: latest.name,
        'dist-tags': { latest: latest.version },
        versions: Object.fromEntries(versions),
        // pnpm holds back a release that is too new, or whose date it cannot see.
        time: Object.fromEntries(found.map(({ manifest }) => [manifest.version, '2020-01-01T00:00:00.000Z'])),
      }),
    );
  });
}

/**
 * Stands in for the machine's npm registry, under that registry's own name. It answers with what the real one sent
 * when the lab filled its npm cache: sandy's dependencies and the latest Claude Code.
 */
export async function replayNpm(w: World): Promise<void> {
  const { hostname, origin } = new URL(process.env.npm_config_registry ?? '');
  const cache = join(process.env.SANDY_LAB_NPM_CACHE ?? '', '_cacache');
  const spread = (hex: string): string => join(hex.slice(0, 2), hex.slice(2, 4), hex.slice(4));
  await w.host(hostname).serve(({ url, headers }, response) => {
    const key = createHash('sha256').update(`make-fetch-happen:request-cache:${origin}${url}`).digest('hex');
    const entries: NpmCacheEntry[] = (readText(join(cache, 'index-v5', spread(key))) ?? '')
      .split('\n')
      .flatMap((line) => (line ? [JSON.parse(line.slice(line.indexOf('\t')))] : []))
      .filter(({ integrity }) => integrity);
    // A package has a full and an abbreviated description at one URL.
    const entry = entries.findLast(({ metadata }) => metadata.reqHeaders.accept === headers.accept) ?? entries.at(-1);
    if (!entry) return void response.writeHead(404).end('{}');
    const [algorithm = '', digest = ''] = entry.integrity.split('-');
    response.setHeader('content-type', entry.metadata.resHeaders['content-type'] ?? 'application/octet-stream');
    sendFile(join(cache, 'content-v2', algorithm, spread(Buffer.from(digest, 'base64').toString('hex'))), response);
  });
  // A `cafile` in the machine's own npm settings would otherwise hide the lab's authority.
  w.env.npm_config_cafile = w.env.SANDY_CA_CERTS;
}

/** A Python package index, with the simple API below `simple/`, for the wheels in `folder`. */
export function servePypi(w: World, name: string, folder: string): Promise<Registry> {
  return serve(w, name, (path, response) => {
    if (path.endsWith('.whl')) return sendFile(join(folder, basename(path)), response);
    const wheels = readdirSync(folder).filter((file) => file.startsWith(`${basename(path).replaceAll('-', '_')}-`));
    response.writeHead(wheels.length > 0 ? 200 : 404, { 'content-type': 'text/html' });
    response.end(wheels.map((file) => `<a href="/files/${file}">${file}</a>\n`).join(''));
  });
}

/** The files below `folder`, which is all that a Maven repository or a Go proxy is. */
export function serveFolder(w: World, name: string, folder: string): Promise<Registry> {
  return serve(w, name, (path, response) => sendFile(join(folder, path), response));
}

async function serve(
  w: World,
  name: string,
  answer: (path: string, response: ServerResponse, url: string) => void,
): Promise<Registry> {
  const registry: Registry = { url: `https://${name}/`, requests: [] };
  await w.host(name).serve((request, response) => {
    const path = normalize(decodeURIComponent(new URL(request.url ?? '', registry.url).pathname));
    registry.requests.push(path);
    answer(path, response, registry.url);
  });
  return registry;
}

function sendFile(file: string, response: ServerResponse): void {
  const found = statSync(file, { throwIfNoEntry: false });
  if (!found?.isFile()) return void response.writeHead(404).end();
  createReadStream(file).pipe(response.writeHead(200, { 'content-length': found.size }));
}

function describeTarball(file: string): Tarball {
  const tarball = described.get(file) ?? {
    file,
    integrity: `sha512-${createHash('sha512').update(readFileSync(file)).digest('base64')}`,
    manifest: JSON.parse(
      execFileSync('tar', ['-xzOf', file, '--occurrence', 'package/package.json'], { encoding: 'utf8' }),
    ),
  };
  described.set(file, tarball);
  return tarball;
}
