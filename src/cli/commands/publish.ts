import type { PublishedPort } from '../../gateway/types.ts';
import type { Context } from '../../host/context.ts';
import { commaList } from '../../shared/text.ts';
import { callSupervisor } from '../../supervisor/control/socket.ts';
import { locateWorkspace } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';

/** Gives `--publish` to a live sandbox, if there is one. True when the command line asks for nothing more. */
export async function publishLive(context: Context, { flags, rest }: Invocation): Promise<boolean> {
  const { name } = locateWorkspace(context, flags.get('--workspace'));
  const reply = await callSupervisor(context.home, name, 'publish', { ports: commaList(flags.get('--publish') ?? '') });
  if (!reply) return false;
  for (const { host, sandbox } of reply.ports as PublishedPort[]) {
    context.log.info(`127.0.0.1:${host} now leads to the sandbox's port ${sandbox}.`);
  }
  return rest.length === 0 && [...flags.keys()].every((flag) => ['--publish', '--workspace', '-v'].includes(flag));
}
