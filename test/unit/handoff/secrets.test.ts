import { generateKeyPairSync } from 'node:crypto';
import { expect, test } from 'vitest';
import { holdsSecret } from '../../../src/handoff/scan/secrets.ts';

const header = (kind: string) => `-----BEGIN ${kind}PRIVATE KEY-----`;

test.each([
  `The parser fails on a file that starts with ${header('RSA ')}, as old keys do.`,
  `Accept \`${header('')}\` and \`${header('EC ')}\`. See 3f786850e387550fdab836ed7e6dc881de23001b.`,
  `${header('OPENSSH ')}\n...\n-----END OPENSSH PRIVATE KEY-----`,
  `${header('')}\n<your key>\nSee src/main/java/com/example/security/keys/loading/reader.`,
])('prose that names a PEM header is no key: %j', (text) => expect(holdsSecret(text, [])).toBe(false));

test('a real key is one, however it is pasted', () => {
  const rsa = generateKeyPairSync('rsa', { modulusLength: 1024 }).privateKey;
  const keys = [
    rsa.export({ type: 'pkcs1', format: 'pem' }),
    rsa.export({ type: 'pkcs1', format: 'pem', cipher: 'aes-128-cbc', passphrase: 'dummy' }),
    rsa.export({ type: 'pkcs8', format: 'pem', cipher: 'aes-128-cbc', passphrase: 'dummy' }),
    generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'sec1', format: 'pem' }),
    generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' }),
  ].map(String);
  const pastings = [
    (key: string) => key,
    (key: string) => JSON.stringify({ key }),
    (key: string) => key.replace(/^/gm, '>   '),
    (key: string) => key.replaceAll('\n', ' '),
    (key: string) => key.replaceAll('\n', '\\r\\n" +\r\n  "'),
    (key: string) => `A file starts with ${header('')}.${' and so on'.repeat(80)}\n${key.slice(0, -30)}`,
  ];
  for (const key of keys) for (const paste of pastings) expect(holdsSecret(paste(key), []), paste(key)).toBe(true);
});
