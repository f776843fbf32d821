import { writeFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { parseObject } from '../../../shared/json.ts';
import { run } from '../../../shared/run.ts';
import { printable } from '../../../shared/text.ts';

/** A Notification hook that raises OSC 777. A hook has no terminal, so it writes to its pane's, wrapped for tmux. */
export async function main(): Promise<number> {
  const { title = 'Claude Code', message = 'Claude is waiting' } = parseObject(await text(process.stdin)) ?? {};
  const pane = process.env.TMUX_PANE;
  const device = pane && (await run(['tmux', 'display-message', '-p', '-t', pane, '#{pane_tty}'])).stdout.trim();
  const fields = [title, message].map((field) => printable(String(field)).replaceAll(';', ','));
  if (device) writeFileSync(device, `\x1bPtmux;\x1b\x1b]777;notify;${fields.join(';')}\x07\x1b\\`);
  return 0;
}
