// The two ends of a connection, up to the exchange: who calls, for which pair, and in which protocol.
import { join, relative } from 'node:path';
import { type Context, userPath } from '../../host/context.ts';
import { isWithin } from '../../shared/paths.ts';
import { FULL_VERSION } from '../../shared/release.ts';
import { shellWord } from '../../shared/text.ts';
import type { HandoffContext } from '../context.ts';
import { addressOf, type End, parseAddress } from '../format/address.ts';
import { allPairs } from '../pairs.ts';
import { partyAt } from '../peers.ts';
import { recordContact } from './contact.ts';
import { exchange, type Outcome } from './exchange.ts';
import type { Ends } from './inbound.ts';
import { Call, PROTOCOLS, Welcome, type Wire } from './wire.ts';

type Home = Pick<Context, 'userHome'>;

const OURS = { sandy_exchange: PROTOCOLS, sandy: FULL_VERSION };

export async function call(handoffs: HandoffContext, { userHome }: Home, ends: Ends, wire: Wire): Promise<Outcome> {
  const { here, there } = ends;
  const inHome = isWithin(userHome, here.workspace) ? [join('~', relative(userHome, here.workspace))] : [];
  const from = [here.workspace, ...inHome].map((workspace) => addressOf({ ...here, workspace }));
  wire.send({ ...OURS, to: addressOf({ ...there, host: undefined }), from });
  const welcome = await wire.greeting(Welcome);
  if (!shareProtocol(welcome))
    return {
      moved: 0,
      problem: `sandy ${welcome.sandy} on ${there.host} speaks protocol ${welcome.sandy_exchange.join(', ')}, and this one, ${FULL_VERSION}, speaks ${PROTOCOLS.join(', ')}. Upgrade the older.`,
    };
  if (welcome.paired) return exchange(handoffs, ends, wire, true);
  return {
    moved: 0,
    problem: `${there.host} has no such pair. Its operator consents with: ${consentCommand(ends, welcome.name)}`,
  };
}

/**
 * `names` are what the caller may be known as. They come from the command line, which a forced command in
 * `authorized_keys` fixes, and never from the connection.
 */
export async function answer(context: Context, names: string[], wire: Wire, open: () => HandoffContext): Promise<void> {
  const greeting = await wire.greeting(Call);
  const wanted = parseAddress(greeting.to);
  const isPath = /^[~/][^\0]*$/.test(wanted.workspace) && wanted.host === undefined;
  const to = isPath && addressOf({ ...wanted, workspace: userPath(context, wanted.workspace) });
  const isCaller = ({ host = '', ...rest }: End): boolean =>
    names.some((name) => name.toLowerCase() === host.replace(/^.*@/, '').toLowerCase()) &&
    greeting.from.includes(addressOf(rest));
  // The reply is the same for a folder that does not exist and one that is not paired.
  const pair = allPairs(context.home).pairs.find(({ here, there }) => addressOf(here) === to && isCaller(there));
  wire.send({ ...OURS, paired: pair !== undefined, name: names[0] });
  if (!pair || !shareProtocol(greeting)) return;
  const ends = { here: partyAt(pair.here), there: partyAt(pair.there) };
  recordContact(context.home, ends.there, (await exchange(open(), ends, wire, false)).problem);
}

/** What the operator of the machine that is dialled runs. */
export function consentCommand({ here, there }: Ends, name: string): string {
  const task = there.task ? ` --task ${there.task}` : '';
  return `sandy --pair ${shellWord(addressOf({ ...here, host: name }))} --incoming --workspace ${shellWord(there.workspace)}${task}`;
}

function shareProtocol({ sandy_exchange: theirs }: { sandy_exchange: number[] }): boolean {
  return PROTOCOLS.some((version) => theirs.includes(version));
}
