import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { npmrcText, type PublicNpmSettings } from '../config/npm-settings.ts';
import { operatorCertificates, toPem } from '../host/certificates.ts';
import { removeTree } from '../shared/files.ts';
import type { Files } from './layers.ts';

const NPMRC = '/usr/local/lib/sandy/npmrc';

/** Fills `folder` with the layer's files, and of the host's only certificates and npm's public settings. */
export function writeBuildContext(
  folder: string,
  own: Files,
  caCerts: string | undefined,
  npm: PublicNpmSettings,
): void {
  removeTree(folder);
  const wantsCa = own.Dockerfile?.includes('COPY build-ca.pem');
  const authorities = wantsCa ? toPem([...operatorCertificates(caCerts), ...npm.certificates]) : '';
  const files = { ...(wantsCa && { 'build-ca.pem': Buffer.from(authorities) }), ...own, ...npmFiles(own, npm) };
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true, mode: 0o755 });
    writeFileSync(path, content);
    // Not by `writeFileSync`, whose mode the user's umask would cut.
    chmodSync(path, /^(#!|.ELF)/s.test(content.toString('latin1', 0, 4)) ? 0o755 : 0o644);
  }
}

/**
 * A Dockerfile that runs npm says `ARG REGISTRY`. The settings that do not fit in that one argument are added here and
 * not in the recipe, since an image's tag is a hash of its recipe and they do not change what it holds.
 */
function npmFiles({ Dockerfile }: Files, npm: PublicNpmSettings): Files {
  const settings = npmrcText({ ...npm, registry: undefined });
  if (!settings || !Dockerfile?.includes('ARG REGISTRY')) return {};
  const steps = `$&\nCOPY sandy-npmrc ${NPMRC}\nARG NPM_CONFIG_GLOBALCONFIG=${NPMRC}`;
  return {
    Dockerfile: Buffer.from(String(Dockerfile).replace(/^ARG REGISTRY$/gm, steps)),
    'sandy-npmrc': Buffer.from(settings),
  };
}
