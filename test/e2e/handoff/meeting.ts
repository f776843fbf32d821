// One machine's part in an exchange, on stdio, so that a test can kill it.
import { startHandoffs } from '../../../src/handoff/context.ts';
import { answer, call } from '../../../src/handoff/remote/greeting.ts';
import { Wire } from '../../../src/handoff/remote/wire.ts';

const { context, ends, dials } = JSON.parse(process.argv[2]);
const report = (error) => {
  console.error(error);
  process.exit(2);
};
const handoffs = startHandoffs({ sandyHome: context.home, actor: 'test', report });
const wire = new Wire(process.stdin, process.stdout);
(dials ? call(handoffs, context, ends, wire) : answer(context, [ends.there.host], wire, () => handoffs)).then(
  () => process.exit(0),
  () => process.exit(1),
);
