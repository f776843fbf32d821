import { rootCertificates } from 'node:tls';
import {
  CA_BUNDLE_FILE,
  EXTRA_CA_FILE,
  type GuestNetwork,
  NPM_CA_BUNDLE_FILE,
  NPM_EXTRA_CA_FILE,
} from '../../link/network.ts';
import { unless } from '../../shared/errors.ts';
import { namesIn, readText, replaceFile } from '../../shared/files.ts';
import { prettyJson } from '../../shared/json.ts';
import { commaList } from '../../shared/text.ts';

const SYSTEM_BUNDLES = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/tls/certs/ca-bundle.crt', '/etc/ssl/cert.pem'];

/** The settings that make ssh, gh and TLS clients work. */
export function writeNetworkFiles({ files }: GuestNetwork, env: NodeJS.ProcessEnv): void {
  // The operator may have mounted a file of their own in the place of one.
  for (const [path, content] of Object.entries(files)) unless(['EBUSY', 'EROFS'], () => replaceFile(path, content));
  const extra = files[EXTRA_CA_FILE];
  if (extra) replaceFile(CA_BUNDLE_FILE, `${SYSTEM_BUNDLES.map(readText).find(Boolean) ?? ''}\n${extra}`);
  const forNpm = files[NPM_EXTRA_CA_FILE];
  if (forNpm) replaceFile(NPM_CA_BUNDLE_FILE, [...rootCertificates, extra ?? '', forNpm].join('\n'));
  if (env.GH_ACCOUNTS) replaceFile(`${env.HOME}/.config/gh/hosts.yml`, ghHosts(env.GH_ACCOUNTS));
}

/** From `login:token` pairs, with the active one first. JSON is also YAML. */
function ghHosts(pairs: string): string {
  const accounts = commaList(pairs).map((pair) => pair.split(':'));
  const users = Object.fromEntries(accounts.map(([login, token]) => [login, { oauth_token: token }]));
  const [user, token] = accounts[0] ?? [];
  return prettyJson({ 'github.com': { user, oauth_token: token, git_protocol: 'https', users } });
}

/** The addresses in the image's apt sources. */
export function aptSources(): string[] {
  const folder = '/etc/apt/sources.list.d';
  const others = namesIn(folder).filter((name) => /\.(list|sources)$/.test(name));
  const texts = ['/etc/apt/sources.list', ...others.map((name) => `${folder}/${name}`)].map((path) => readText(path));
  return texts.flatMap((text) => text?.replace(/#.*/g, '').match(/https?:\/\/\S+/g) ?? []);
}
