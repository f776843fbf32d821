// A supervisor's part in handoff as a program of its own, so that a test can kill it. It stops when it has nothing to do.
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { startHandoffs } from '../../../src/handoff/context.ts';
import { pendingHandoffs } from '../../../src/handoff/mail.ts';
import { startRelay } from '../../../src/handoff/relay/relay.ts';

const [sandyHome, settingsText] = process.argv.slice(2);
const settings = JSON.parse(settingsText);
const report = (error) => {
  console.error(error);
  process.exit(1);
};
const relay = startRelay(startHandoffs({ sandyHome, actor: 'test', report }), settings, {
  obstacle: async () => undefined,
  notify: async (text) => {
    appendFileSync(join(sandyHome, 'turns'), `${text}\n`);
    return { outcome: 'taken' };
  },
  showWaiting: () => undefined,
  announce: () => undefined,
});
const idle = setInterval(() => {
  if (settings.autoTurn && pendingHandoffs(sandyHome, settings.self.sandbox) > 0) return;
  clearInterval(idle);
  void relay.stop();
}, 2);
