// A read-only image registry for an unpacked `docker save` with gzipped layers. An engine takes it as its HTTPS proxy,
// and it answers in the place of every registry, so nothing is passed on.
// usage: image-registry.mjs IMAGES PID_FILE. key.pem and cert.pem lie beside PID_FILE, and registry.port is put there.
import { createHash } from 'node:crypto';
import { createReadStream, readFileSync, writeFileSync } from 'node:fs';
import { createServer as createProxy } from 'node:http';
import { createServer } from 'node:https';
import { dirname, join } from 'node:path';

const [images, pidFile] = process.argv.slice(2);
const beside = (name) => join(dirname(pidFile), name);
writeFileSync(pidFile, String(process.pid));

const MANIFEST_TYPE = 'application/vnd.docker.distribution.manifest.v2+json';
/** Blobs and manifests by digest, and manifests also by `repository:tag`. */
const stored = new Map();

function store(mediaType, bytes, source) {
  const digest = `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
  const descriptor = { mediaType, size: bytes.length, digest };
  stored.set(digest, { ...descriptor, ...source });
  return descriptor;
}

function storeFile(mediaType, name) {
  const file = join(images, name);
  return store(mediaType, readFileSync(file), { file });
}

for (const { Config, Layers, RepoTags } of JSON.parse(readFileSync(join(images, 'manifest.json'), 'utf8'))) {
  const config = storeFile('application/vnd.docker.container.image.v1+json', Config);
  const layers = Layers.map((name) => storeFile('application/vnd.docker.image.rootfs.diff.tar.gzip', `${name}.gz`));
  const body = Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType: MANIFEST_TYPE, config, layers }));
  const { digest } = store(MANIFEST_TYPE, body, { body });
  for (const tag of RepoTags) stored.set(tag.replace(/^ghcr\.io\//, ''), stored.get(digest));
}

const certificate = { key: readFileSync(beside('key.pem')), cert: readFileSync(beside('cert.pem')) };
const registry = createServer(certificate, ({ method, url }, response) => {
  if (url === '/v2/') return void response.end('{}');
  const [, repository, reference] = /^\/v2\/(?:library\/)?(.+)\/(?:manifests|blobs)\/(.+)$/.exec(url) ?? [];
  const found = stored.get(reference) ?? stored.get(`${repository}:${reference}`);
  if (!found) return void response.writeHead(404).end();
  const { mediaType, size, digest, file, body } = found;
  response.writeHead(200, { 'content-type': mediaType, 'content-length': size, 'docker-content-digest': digest });
  if (file && method === 'GET') createReadStream(file).pipe(response);
  else response.end(body);
});

const proxy = createProxy((_, response) => response.writeHead(405).end());
proxy.on('connect', (_, socket) => {
  socket.write('HTTP/1.1 200 OK\r\n\r\n');
  registry.emit('connection', socket);
});
proxy.listen(0, '127.0.0.1', () => writeFileSync(beside('registry.port'), String(proxy.address().port)));
