import { accessSync, constants, existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { errorCode, SandyError } from '../shared/errors.ts';
import { shellWord } from '../shared/text.ts';

/** Throws unless `SANDY_HOME` can be written, or made. */
export function requireWritableHome(home: string): void {
  let existing = home;
  while (!existsSync(existing)) existing = dirname(existing);
  try {
    accessSync(existing, constants.W_OK | constants.X_OK);
  } catch (error) {
    const mend =
      errorCode(error) === 'EROFS' ? 'Its disk is read-only. Remount it' : `Run chmod u+rwx ${shellWord(existing)}`;
    throw new SandyError(
      'home_not_writable',
      `SANDY_HOME (${home}) is not writable.`,
      `${mend}, or set SANDY_HOME to a folder that you can write.`,
    );
  }
}
