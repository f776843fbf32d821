import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { errorMessage, SandyError } from '../shared/errors.ts';
import { removeTree } from '../shared/files.ts';
import type { Files } from './layers.ts';

/** Fills `folder` with the layer's files and nothing else of the host's. */
export function writeBuildContext(folder: string, own: Files, caCerts: string | undefined): void {
  removeTree(folder);
  const wantsCa = own.Dockerfile?.includes('COPY build-ca.pem');
  const files = { ...(wantsCa && { 'build-ca.pem': Buffer.from(caCerts ? certificatesIn(caCerts) : '') }), ...own };
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true, mode: 0o755 });
    writeFileSync(path, content);
    // Not by `writeFileSync`, whose mode the user's umask would cut.
    chmodSync(path, /^(#!|.ELF)/s.test(content.toString('latin1', 0, 4)) ? 0o755 : 0o644);
  }
}

/** Certificates only, so that a private key in the same file goes nowhere. */
function certificatesIn(path: string): string {
  const fix = 'Point SANDY_CA_CERTS at a PEM file of certificates, or unset it.';
  let text: string;
  try {
    text = readFileSync(path, 'latin1');
  } catch (error) {
    throw new SandyError(`SANDY_CA_CERTS cannot be read: ${errorMessage(error)}`, fix);
  }
  const certificates = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  if (!certificates) throw new SandyError(`${path} holds no certificate.`, fix);
  return `${certificates.join('\n')}\n`;
}
