import { feed } from '../control/feed.ts';
import type { Session } from '../session.ts';

/** Lets other commands bring the host's copy of a task up to date, on an engine with no shared disk. */
export function remoteFilesService(session: Session): void {
  session.handlers.synchronise = () => ({
    stream: feed<true>(async (send) => {
      await session.remoteFiles?.synchronise();
      send(true);
    }),
  });
}
