// The tokens and passwords in the user's npm settings, each with the URLs that npm would send it to.

import type { NpmValues } from './npmrc.ts';

export interface NpmLogin {
  /** An origin and a path that ends in a slash. The login is for every URL that starts with it. */
  prefix: string;
  scheme: 'Bearer' | 'Basic';
  token: string;
}

const LOGIN_KEY = /^(\/\/[^@?#]+?\/?):(?:_authToken|_auth|_password)$/;

/** `registries` are the user's own. A login's key has no scheme, so it is for HTTPS unless they say otherwise. */
export function npmLogins(values: NpmValues, registries: URL[]): NpmLogin[] {
  const keys = new Set(Object.keys(values).flatMap((key) => LOGIN_KEY.exec(key)?.[1] ?? []));
  const inKeys = [...keys].flatMap((key) => {
    const credential = credentialAt(values, key);
    if (!credential || !URL.canParse(`https:${key}`)) return [];
    const schemes = registries.filter(({ host }) => host === key.split('/')[2]).map(({ protocol }) => protocol);
    const isPlain = schemes.length > 0 && !schemes.includes('https:');
    return { prefix: asPrefix(new URL(`${isPlain ? 'http' : 'https'}:${key}`)), ...credential };
  });
  const inUrls = registries.flatMap((url) =>
    url.username ? { prefix: asPrefix(url), ...basic(`${unescaped(url.username)}:${unescaped(url.password)}`) } : [],
  );
  return [...new Map([...inUrls, ...inKeys].map((login) => [login.prefix, login])).values()];
}

export function asPrefix({ origin, pathname }: URL): string {
  return origin + pathname.replace(/\/*$/, '/');
}

/** In npm's order of preference. A value that names an unset variable is no login. */
function credentialAt(values: NpmValues, key: string): Omit<NpmLogin, 'prefix'> | undefined {
  const [token, auth, username, password] = ['_authToken', '_auth', 'username', '_password']
    .map((name) => values[`${key}:${name}`])
    .map((value) => (value && /^[ -~]+$/.test(value) && !value.includes('${') ? value : undefined));
  if (token) return { scheme: 'Bearer', token };
  if (auth) return { scheme: 'Basic', token: auth };
  return username && password ? basic(`${username}:${Buffer.from(password, 'base64')}`) : undefined;
}

function basic(pair: string): Omit<NpmLogin, 'prefix'> {
  return { scheme: 'Basic', token: Buffer.from(pair).toString('base64') };
}

function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
