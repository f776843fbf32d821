// Two machines, each a town with one sandbox, and a cable between them that a test can cut.
import { PassThrough, Transform } from 'node:stream';
import { recordPair } from '../../../src/handoff/pairs.ts';
import { partyAt } from '../../../src/handoff/peers.ts';
import { answer, call } from '../../../src/handoff/remote/greeting.ts';
import { Wire } from '../../../src/handoff/remote/wire.ts';
import { settingsFor, town } from './town.ts';

function machine(name: string, other: string, overrides) {
  const own = town();
  const ends = {
    here: partyAt({ workspace: `/dev/${name}` }),
    there: partyAt({ host: `host-${other}`, workspace: `/dev/${other}` }),
  };
  recordPair(own.home, ends, 'paired');
  const self = { ...settingsFor(name, []).self, ...ends.here };
  const launch = (peers = [ends.there]) => own.launch(self.sandbox, peers, { self, quota: 1000, ...overrides });
  return {
    ...own,
    ends,
    launch,
    launchOther: own.launch,
    box: launch(),
    context: { home: own.home, userHome: '/dev' },
  };
}

/** Only `a` can dial. */
export function twoMachines(ofA = {}, ofB = {}) {
  const [a, b] = [machine('a', 'b', ofA), machine('b', 'a', ofB)];

  /** `cutAfter` counts the bytes of both directions. With `caller`, a test speaks in the place of `a`. */
  async function meet({ cutAfter = Number.POSITIVE_INFINITY, name = 'host-a', caller = undefined } = {}) {
    let bytes = 0;
    const inputs = [new PassThrough(), new PassThrough()];
    const hangUp = () => inputs.map((input) => input.end());
    const outputs = inputs.map(
      (input) =>
        new Transform({
          transform(chunk, _encoding, done) {
            if (input.writable) input.write(chunk.subarray(0, Math.max(0, cutAfter - bytes)));
            bytes += chunk.length;
            if (bytes > cutAfter) hangUp();
            done();
          },
        }),
    );
    const [near, far] = [new Wire(inputs[0], outputs[1]), new Wire(inputs[1], outputs[0])];
    const calling = caller ? caller(near) : call(a.handoffs, a.context, a.ends, near);
    const [called] = await Promise.allSettled([
      calling.finally(hangUp),
      answer(b.context, [name], far, () => b.handoffs).finally(hangUp),
    ]);
    return { bytes, ...(called.status === 'fulfilled' ? called.value : { error: called.reason }) };
  }
  return { a, b, meet };
}
