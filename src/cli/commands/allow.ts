import { ENTRY_FORMS, guestPorts, parseEntry, showEntry } from '../../gateway/entries.ts';
import { saveHosts } from '../../gateway/stored.ts';
import type { Context } from '../../host/context.ts';
import { PROXY_PORT } from '../../link/network.ts';
import { SandyError } from '../../shared/errors.ts';
import { commaList } from '../../shared/text.ts';
import { sandboxDir } from '../../store/layout.ts';
import { callSupervisor } from '../../supervisor/control/socket.ts';
import { locateWorkspace } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';

/** `--allow HOST[:PORT] [--save]`. */
export async function run(context: Context, { flags }: Invocation): Promise<number> {
  const { home, log } = context;
  const { name, path } = locateWorkspace(context, flags.get('--workspace'));
  const given = flags.get('--allow') ?? '';
  const entries = (commaList(given).length > 0 ? commaList(given) : [given]).map(canonical);
  const save = flags.has('--save');
  if (save) saveHosts(sandboxDir(home, name), entries);
  const reply = await callSupervisor(home, name, 'allow', { entries });
  if (!reply && !save) {
    throw new SandyError(
      'not_running',
      `No sandbox is running in ${path}.`,
      'Add --save to allow this from its next launch on.',
    );
  }
  const when = !save ? 'until this sandbox ends' : `${reply ? 'now and ' : ''}in later launches of this workspace`;
  log.info(`Allowed ${entries.join(', ')} ${when}.`);
  if (reply?.warning) {
    log.warn(
      `The sandbox could not listen on that port, so only its proxy leads there: ${reply.warning}`.slice(0, 400),
    );
  }
  return 0;
}

function canonical(text: string): string {
  const entry = parseEntry(text);
  if (!entry) throw new SandyError('invalid_argument', `"${text}" is not a host to allow.`, `Write ${ENTRY_FORMS}.`);
  if (!guestPorts([entry]).hostPorts.includes(PROXY_PORT)) return showEntry(entry);
  throw new SandyError(
    'invalid_argument',
    `The sandbox uses port ${PROXY_PORT} itself.`,
    'Run the server on another port of the host.',
  );
}
