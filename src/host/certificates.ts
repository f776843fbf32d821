import { readFileSync } from 'node:fs';
import { errorMessage, SandyError } from '../shared/errors.ts';

/** The certificates in PEM text and nothing else, so that a private key in the same file goes nowhere. */
export function certificatesIn(pem: string): string[] {
  return pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
}

export function toPem(certificates: readonly string[]): string {
  return [...new Set(certificates)].map((certificate) => `${certificate}\n`).join('');
}

/** Those in the file that `SANDY_CA_CERTS` names, if it is set. Throws unless the file holds one. */
export function operatorCertificates(path: string | undefined): string[] {
  if (!path) return [];
  const fix = 'Point SANDY_CA_CERTS at a PEM file of certificates, or unset it.';
  let text: string;
  try {
    text = readFileSync(path, 'latin1');
  } catch (error) {
    throw new SandyError('invalid_setting', `SANDY_CA_CERTS cannot be read: ${errorMessage(error)}`, fix);
  }
  const certificates = certificatesIn(text);
  if (certificates.length === 0) throw new SandyError('invalid_setting', `${path} holds no certificate.`, fix);
  return certificates;
}

/** Leaves out the public authorities that Node ships, which are most of a system's bundle. */
export async function withoutPublicRoots(certificates: readonly string[]): Promise<string[]> {
  if (certificates.length === 0) return [];
  // Node breaks its lines at another column than OpenSSL does.
  const body = (certificate: string): string => certificate.replaceAll('\n', '');
  const known = new Set((await import('node:tls')).rootCertificates.map(body));
  return certificates.filter((certificate) => !known.has(body(certificate)));
}
