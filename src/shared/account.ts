import { type UserInfo, userInfo } from 'node:os';
import { unless } from './errors.ts';

/** `undefined` for a uid with no entry in the user database, as is common in containers. */
export function ownAccount(): UserInfo<string> | undefined {
  return unless(['ERR_SYSTEM_ERROR'], () => userInfo());
}
