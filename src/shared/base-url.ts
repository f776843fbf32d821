export const BASE_URL_FORM = 'an http:// or https:// address with no user name or password';

/** A base URL is part of the plan, which is printed and stored, so it may hold no credential. */
export function isBaseUrl(value: unknown): value is string {
  if (typeof value !== 'string' || !/^https?:\/\//i.test(value) || !URL.canParse(value)) return false;
  const { username, password } = new URL(value);
  return !username && !password;
}
