import { existsSync } from 'node:fs';
import type { Surveyed } from '../api/upkeep/survey.ts';
import type { Context } from '../host/context.ts';
import { SandyError, unless } from '../shared/errors.ts';
import { isOlder } from '../shared/release.ts';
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

/** Corrects `stopped` where the bash sandy's container runs with no lock. The engine is asked only if one could. */
export async function withBashSessions(context: Context, sandboxes: Surveyed[]): Promise<Surveyed[]> {
  const mayRun = ({ state, lastUsed }: Surveyed): boolean =>
    state === 'stopped' && isOlder(lastUsed?.version ?? '', '1.8.0');
  const running = sandboxes.some(mayRun) ? (await bashDaemons(context)).map(({ name }) => name) : [];
  return sandboxes.map((it) => (mayRun(it) && running.includes(it.name) ? { ...it, state: 'bash' } : it));
}
