import { existsSync } from 'node:fs';
import type { Context } from '../host/context.ts';
import { SandyError, unless } from '../shared/errors.ts';
import { shellWord } from '../shared/text.ts';
import { poll } from '../shared/waiting.ts';
import { lockDir, sandboxDir } from '../store/layout.ts';
import { lockHolder } from '../store/lock.ts';
import { type BashDaemon, bashDaemons } from './bash-daemons.ts';

const CLEAN_UP_MS = 15_000;

/** The bash sandy's background sessions: those of this `SANDY_HOME`, and those of others. */
export async function bashSessions(context: Context): Promise<{ own: BashDaemon[]; others: BashDaemon[] }> {
  const all = await bashDaemons(context);
  const own = all.filter(({ name }) => existsSync(sandboxDir(context.home, name)));
  return { own, others: all.filter((it) => !own.includes(it)) };
}

/** Ends one as the bash sandy does: its supervisor cleans up on SIGTERM, and with none the containers are removed. */
export async function stopBashSession({ home }: Context, session: BashDaemon): Promise<void> {
  const isSupervised = (): boolean => {
    const holder = lockHolder(lockDir(home, session.name));
    return holder?.alive === true && !holder.link && holder.pid === session.supervisor;
  };
  if (isSupervised()) unless(['ESRCH'], () => process.kill(Number(session.supervisor), 'SIGTERM'));
  await poll({ timeoutMs: CLEAN_UP_MS, everyMs: 50 }, () => !isSupervised());
  if (!(await session.remove()))
    throw new SandyError(
      'stop_failed',
      `The bash sandy's session ${session.name} did not end.`,
      `Run: ${removalOf(session)}`,
    );
}

export function removalOf({ removal }: BashDaemon): string {
  return removal.map(shellWord).join(' ');
}

/** The ids of the sandboxes that a bash sandy runs in the background, of every `SANDY_HOME`. */
export async function bashSessionIds(context: Context): Promise<string[]> {
  return (await bashDaemons(context)).map(({ name }) => name);
}
