// How the user's npm reaches its registries, for sandy's own installs, for builds and for npm in the sandbox.

import { join } from 'node:path';
import { certificatesIn, operatorCertificates, readCertificates, toPem } from '../host/certificates.ts';
import type { Context } from '../host/context.ts';
import { replaceFile } from '../shared/files.ts';
import { sha256 } from '../shared/hash.ts';
import { cacheDir, IN_CACHE } from '../store/layout.ts';
import { type NpmLogin, npmLogins } from './npm-logins.ts';
import { type NpmValues, npmPath, readNpmrc } from './npmrc.ts';

export const DEFAULT_REGISTRY = 'https://registry.npmjs.org/';

/** The part of the settings that holds no secret, and so may enter a plan, a build or a sandbox. */
export interface PublicNpmSettings {
  /** Absent means npm's own default. */
  registry?: string;
  /** Registries by scope, such as `@acme`. */
  scopes: Record<string, string>;
  strictSsl: boolean;
  /** From `cafile` or `ca`, and from `NODE_EXTRA_CA_CERTS`. */
  certificates: string[];
  /** Those of the chosen registries for which the user has a token or a password. */
  needLogin: string[];
  /** What shapes an install, a manifest or a lock file. For the sandbox alone. */
  preferences: Record<string, string>;
}

export interface NpmSettings extends PublicNpmSettings {
  /** Its URL may hold a password. */
  proxy?: { url: string; except: string };
  logins: NpmLogin[];
  /** The user's files that decide all this. They need not exist. */
  files: string[];
}

/** The npm and pnpm settings that are copied into the sandbox. None names a path, a program or a secret. */
const PREFERENCE =
  /^(ignore-scripts|save(-[a-z]+)?|(legacy|strict)-peer-(deps|dependencies)|auto-install-peers|engine-strict|package-lock|lockfile(-version)?|format-package-lock|omit-lockfile-registry-resolved|install-(strategy|links)|prefer-(dedupe|offline)|audit(-level)?|fund|update-notifier|before|min(imum)?-release-age|node-linker|shamefully-hoist|hoist|resolution-mode|link-workspace-packages|manage-package-manager-versions|package-manager-strict(-version)?|enable-pre-post-scripts|init-(author-\w+|license|version|type)|tag-version-prefix|git-tag-version)$/;
const LOGIN_KEY = /^(\/\/.+?)\/?:(_authToken|_auth|_password|keyfile)$/;

export function npmSettings(context: Context): NpmSettings {
  const { env } = context;
  const { values, userFile, globalFile } = readNpmrc(context);
  const chosen = Object.entries(values).flatMap(([key, text = '']) =>
    /^(@[\w.~-]+:)?registry$/.test(key) && /^https?:\/\//i.test(text) && URL.canParse(text)
      ? [{ scope: key.replace(/:?registry$/, ''), url: new URL(text) }]
      : [],
  );
  const { '': registry, ...scopes } = Object.fromEntries(chosen.map(({ scope, url }) => [scope, withoutLogin(url)]));
  const needLogin = chosen.filter(({ url }) => hasLogin(values, url)).map(({ url }) => withoutLogin(url));
  const caFile = isOn(values.cafile) ? npmPath(context, values.cafile) : undefined;
  const inFile = readCertificates(caFile);
  const own = inFile.length > 0 ? inFile : certificatesIn(values.ca?.replaceAll('\\n', '\n') ?? '');
  const proxy = [values['https-proxy'], values.proxy].find(isOn);
  const except = values.noproxy?.replaceAll('\n\n', ',') || env.no_proxy || env.NO_PROXY || '';
  return {
    registry,
    scopes,
    strictSsl: values['strict-ssl'] !== 'false',
    certificates: [...own, ...readCertificates(env.NODE_EXTRA_CA_CERTS)],
    // A token for the public registry is for publishing. Installing works without it.
    needLogin: [...new Set(needLogin)].filter((url) => new URL(url).origin !== new URL(DEFAULT_REGISTRY).origin),
    preferences: Object.fromEntries(
      Object.entries(values).flatMap(([key, text]) =>
        PREFERENCE.test(key) && text !== undefined ? [[key, text]] : [],
      ),
    ),
    proxy: proxy ? { url: proxy, except } : undefined,
    logins: npmLogins(
      values,
      chosen.map(({ url }) => url),
    ),
    files: [userFile, globalFile, ...(caFile ? [caFile] : [])],
  };
}

export function registriesOf({ registry = DEFAULT_REGISTRY, scopes }: PublicNpmSettings): string[] {
  return [...new Set([registry, ...Object.values(scopes)])];
}

/** Lines of an npmrc for the settings that differ from npm's defaults, but for the certificates. */
export function npmrcText({ registry, scopes, strictSsl }: PublicNpmSettings): string {
  return [
    ...(registry ? [`registry=${JSON.stringify(registry)}\n`] : []),
    ...Object.entries(scopes).map(([scope, url]) => `${scope}:registry=${JSON.stringify(url)}\n`),
    ...(strictSsl ? [] : ['strict-ssl=false\n']),
  ].join('');
}

/** The environment in which sandy runs the host's npm. `caCerts` is the file that `SANDY_CA_CERTS` names. */
export function hostNpmEnvironment(context: Context, caCerts: string | undefined): NodeJS.ProcessEnv {
  const { values, globalFile } = readNpmrc(context);
  // `--prefix` makes npm look for its global settings below that prefix, unless the file is named.
  const overrides: NodeJS.ProcessEnv = { npm_config_globalconfig: globalFile };
  if (caCerts) {
    const bundle = toPem([...operatorCertificates(caCerts), ...npmSettings(context).certificates]);
    const file = join(cacheDir(context.home), IN_CACHE.npmCertificates(sha256(bundle).slice(0, 16)));
    replaceFile(file, bundle);
    overrides.NODE_EXTRA_CA_CERTS = file;
    // Once npm has authorities of its own, it trusts none of Node's.
    if (isOn(values.cafile) || isOn(values.ca)) overrides.npm_config_cafile = file;
  }
  const kept = Object.entries(context.env).filter(([name]) => !(name.toLowerCase() in overrides));
  return { ...Object.fromEntries(kept), ...overrides };
}

function withoutLogin({ origin, pathname }: URL): string {
  return origin + pathname;
}

function hasLogin(values: NpmValues, { username, password, host, pathname }: URL): boolean {
  const prefixes = Object.keys(values).flatMap((key) => (values[key] && LOGIN_KEY.exec(key)?.[1]) || []);
  return Boolean(username || password) || prefixes.some((prefix) => `//${host}${pathname}/`.startsWith(`${prefix}/`));
}

function isOn(value: string | undefined): value is string {
  return value !== undefined && !['', 'null', 'false', 'undefined'].includes(value);
}
