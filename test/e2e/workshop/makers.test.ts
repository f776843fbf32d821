// What images take from other makers' servers. Podman's builds and containers run in the lab's network, where those are.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { imageLayers } from '../../../src/images/layers.ts';
import { DOCKER, on, PODMAN, type World, world } from '../../lab/index.ts';
import { serveFolder } from '../../lab/registries.ts';
import { PROJECT_DOCKERFILE } from '../../lab/tools.ts';

async function sh(w: World, script: string): Promise<void> {
  const { code, stderr } = await w.run(['bash', '-ec', script]);
  expect(code, stderr).toBe(0);
}

test.each([
  [{ SANDY_BASE_IMAGE: undefined }, '/v2/library/node/manifests/24-trixie-slim'],
  [{ SANDY_TOOLCHAINS: 'go' }, '/v2/library/golang/manifests/1.26-trixie'],
  [{ SANDY_TOOLCHAINS: 'bun' }, '/v2/oven/bun/manifests/1-slim'],
])('with %j and no short names, Podman asks Docker Hub for %s', async (env, path) => {
  const w = on(PODMAN, world({ env }));
  const asked: string[] = [];
  await w.host('registry-1.docker.io').serve(({ url = '' }, response) => {
    asked.push(url);
    response.writeHead(url === '/v2/' ? 200 : 404).end('{"errors":[{"code":"MANIFEST_UNKNOWN"}]}');
  });
  const settings = { SSL_CERT_FILE: w.env.SANDY_CA_CERTS, CONTAINERS_REGISTRIES_CONF: w.write('registries.conf', '') };
  const { stderr } = await w.sandy(['--build-only'], { cwd: w.workspace('app'), env: settings });
  expect(asked, stderr).toContain(path);
});

/** Signs an apt repository whose only package is a gh 9.0. */
const MAKE_GH_REPOSITORY = String.raw`
  mkdir -p gh/DEBIAN gh/usr/bin site/packages/dists/stable/main/binary-all; export GNUPGHOME=$(mktemp -d /tmp/gpg.XXXXXX)
  trap 'gpgconf --kill all; rm -r $GNUPGHOME' EXIT
  printf 'Package: gh\nVersion: 9.0\nArchitecture: all\nMaintainer: test\nDescription: test\n' >gh/DEBIAN/control
  printf '#!/bin/sh\necho gh version 9.0\n' >gh/usr/bin/gh; chmod +x gh/usr/bin/gh
  cd site/packages; dpkg-deb -b ~/gh gh.deb
  sum() { sha256sum <$1 | cut -c-64; }
  list=main/binary-all/Packages
  { cat ~/gh/DEBIAN/control; printf 'Filename: gh.deb\nSize: %s\nSHA256: %s\n' $(wc -c <gh.deb) $(sum gh.deb); } >dists/stable/$list
  gpg --batch --passphrase '' --quick-generate-key test@example.com ed25519
  gpg --export >githubcli-archive-keyring.gpg
  cd dists/stable
  printf 'Suite: stable\nComponents: main\nDate: %s\nSHA256:\n %s %s %s\n' "$(date -Ru)" $(sum $list) $(wc -c <$list) $list |
    gpg --clearsign >InRelease`;

test("the image's step for gh takes its makers' signed package, and else leaves Debian's", async () => {
  const w = on(PODMAN, world());
  const { image } = JSON.parse((await w.sandy(['--print-plan'], { cwd: w.workspace('app') })).stdout);
  const [base] = imageLayers(image);
  const [step] = /(?<=^RUN ).*install-gh \\\n.*/m.exec(String(base.files.Dockerfile)) ?? [];
  // The lab's base image keeps curl away from that host, for the sake of builds on the machine's network.
  const script = `exec 2>&1; rm /root/.curlrc\n${step}\ngh --version; grep -r github /etc/apt`;
  const container = ['podman', 'run', '--rm', '--network', 'host', base.tag];
  const runStep = async () => (await w.run([...container, 'sh', '-c', script])).stdout;
  await sh(w, MAKE_GH_REPOSITORY);
  await serveFolder(w, 'cli.github.com', join(w.home, 'site'));
  expect(await runStep()).toMatch(/\ngh version 9\.0\n$/);

  await sh(w, 'sed -i s/Suite/suite/ site/packages/dists/stable/InRelease');
  expect(await runStep()).toMatch(/this image has Debian's.*\ngh version 2\./);
});

/** Serves a Rust release in rustup's format. Each of its programs prints its name and the release. */
async function publishRust(w: World, version: string): Promise<void> {
  const script = String.raw`
    triple=$(uname -m)-unknown-linux-gnu; mkdir -p site/dist; manifest=site/dist/channel-rust-${version}.toml
    for part in rustc cargo rustfmt; do
      mkdir -p $part/$part/bin; echo 3 >$part/rust-installer-version; echo $part >$part/components
      echo file:bin/$part >$part/$part/manifest.in
      printf '#!/bin/sh\necho %s ${version}\n' $part | install /dev/stdin $part/$part/bin/$part
      tar -czf site/dist/$part-${version}.tar.gz $part
    done
    entry() { printf '[pkg.%s]\nversion = "${version}"\n[pkg.%s.target.%s]\navailable = true\n' $1 $1 $triple
      printf 'url = "https://static.rust-lang.org/dist/%s-${version}.tar.gz"\nhash = "%s"\n' $2 $(sha256sum <site/dist/$2-${version}.tar.gz | cut -c-64); }
    { printf 'manifest-version = "2"\ndate = "2026-01-01"\n'
      entry rust rustc
      printf 'components = [{pkg = "rustc", target = "%s"}, {pkg = "cargo", target = "%s"}]\n' $triple $triple
      printf 'extensions = [{pkg = "rustfmt", target = "%s"}]\n' $triple
      for part in rustc cargo rustfmt; do entry $part $part; done; } >$manifest
    sha256sum $manifest >$manifest.sha256`;
  await sh(w, script);
}

test("real rustup installs what a rust-toolchain.toml asks for, and still has the image's toolchain", async () => {
  const w = on(DOCKER, world({ env: { SANDY_AUTO_APPROVE_PRIVILEGED: '1', SANDY_EGRESS_STRICT: '1' } }));
  for (const version of ['1.90.0', '1.91.0']) await publishRust(w, version);
  const site = await serveFolder(w, 'static.rust-lang.org', join(w.home, 'site'));
  const inImage = `ENV RUSTUP_HOME=/usr/local/rustup
COPY dist /tmp/site/dist
RUN RUSTUP_DIST_SERVER=file:///tmp/site rustup default 1.90.0\n`;
  const cwd = w.workspace('app', { files: { '.sandy/Dockerfile': PROJECT_DOCKERFILE + inImage } });
  await sh(w, 'cp -r site/dist app/.sandy');
  const versions = async (toolchain: string, script = 'rustc; cargo') => {
    if (toolchain) w.write('app/rust-toolchain.toml', `[toolchain]\n${toolchain}\n`);
    site.requests.length = 0;
    const { stdout, stderr } = await w.sandy(['--exec', 'sh', '-c', script], { cwd });
    return { stdout, fetched: site.requests.length > 0, stderr };
  };

  expect(await versions('')).toMatchObject({ stdout: 'rustc 1.90.0\ncargo 1.90.0\n', fetched: false });
  const newer = { stdout: 'rustc 1.91.0\ncargo 1.91.0\n' };
  expect(await versions('channel = "1.91.0"')).toMatchObject({ ...newer, fetched: true });
  expect(await versions('channel = "1.91.0"')).toMatchObject({ ...newer, fetched: false });
  expect(await versions('channel = "1.90.0"\ncomponents = ["rustfmt"]', 'rustfmt')).toMatchObject({
    stdout: 'rustfmt 1.90.0\n',
  });
});
