import { accessSync, constants, lstatSync } from 'node:fs';
import { errorCode, ifExists } from '../shared/errors.ts';

/** False if another spelling of a path, such as one in another case, bypasses the mount on it. */
export function meetsSameMount(path: string, otherSpelling: string): boolean {
  const [one, other] = [path, otherSpelling].map((it) => ifExists(() => lstatSync(it)));
  if (!other) return true;
  const readOnly = isReadOnly(path);
  return (
    one?.dev === other.dev && one.ino === other.ino && readOnly !== undefined && readOnly === isReadOnly(otherSpelling)
  );
}

/** `undefined` when the file's own permissions refuse first, which says nothing about the mount. */
function isReadOnly(path: string): boolean | undefined {
  try {
    accessSync(path, constants.W_OK);
    return false;
  } catch (error) {
    return errorCode(error) === 'EROFS' || undefined;
  }
}
