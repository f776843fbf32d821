import { SandyError, unless } from '../shared/errors.ts';
import { readText } from '../shared/files.ts';

/** The certificates in PEM text and nothing else, so that a private key in the same file goes nowhere. */
export function certificatesIn(pem: string): string[] {
  return pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
}

export function toPem(certificates: readonly string[]): string {
  return [...new Set(certificates)].map((certificate) => `${certificate}\n`).join('');
}

/** The certificates in a PEM file. None if there is no such file, or it cannot be read. */
export function readCertificates(path: string | undefined): string[] {
  return certificatesIn((path && unless(['EACCES'], () => readText(path))) || '');
}

/** The certificates in the file that `SANDY_CA_CERTS` names, if it is set. Throws unless the file holds one. */
export function operatorCertificates(path: string | undefined): string[] {
  const certificates = readCertificates(path);
  if (!path || certificates.length > 0) return certificates;
  throw new SandyError(
    'invalid_setting',
    `SANDY_CA_CERTS: no certificate could be read from ${path}.`,
    'Name a PEM file, or unset it.',
  );
}

/** Leaves out the public authorities that Node ships, which are most of a system's bundle. */
export async function withoutPublicRoots(certificates: readonly string[]): Promise<string[]> {
  if (certificates.length === 0) return [];
  // Node breaks its lines at another column than OpenSSL does.
  const body = (certificate: string): string => certificate.replaceAll('\n', '');
  const known = new Set((await import('node:tls')).rootCertificates.map(body));
  return certificates.filter((certificate) => !known.has(body(certificate)));
}
