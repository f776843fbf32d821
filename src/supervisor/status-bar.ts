import { basename } from 'node:path';
import { errorMessage } from '../shared/errors.ts';
import { printable } from '../shared/text.ts';
import type { SandboxEvent } from './event-types.ts';
import type { Session } from './session.ts';

const UPDATE_DELAY_MS = 200;
const EGRESS_MODES = { permissive: 'permissive', strict: 'strict', off: 'no isolation', cut: 'traffic cut' };

/** The line that tmux shows below the panes, kept up to date from the events. */
export class StatusBar {
  private readonly session: Session;
  private readonly slots = new Map<string, string>();
  private timer: NodeJS.Timeout | undefined;

  constructor(session: Session) {
    const { guest, workspace, daemon, sandbox } = session.plan;
    this.session = session;
    this.slots.set('agents', guest.agents.map(({ name }) => name).join(','));
    this.slots.set('workspace', basename(workspace.path));
    this.slots.set('task', sandbox.task === undefined ? '' : `task ${sandbox.task}`);
    this.slots.set('kind', daemon ? 'daemon' : 'session');
    session.events.subscribe((event) => {
      const slot = slotFor(event);
      if (!slot) return;
      this.slots.set(...slot);
      // The sandbox can cause a change with every connection, so changes are sent in batches.
      this.timer ??= setTimeout(() => this.send(), UPDATE_DELAY_MS).unref();
    });
  }

  async send(): Promise<void> {
    const { hasPanes, link, context } = this.session;
    this.timer = undefined;
    if (!hasPanes) return;
    const text = printable([...this.slots.values()].filter(Boolean).join(' · '));
    await link.order('showStatus', { text }).catch((error) => {
      context.log.detail(2, `The status bar was not updated: ${errorMessage(error)}`);
    });
  }
}

/** The slot that an event changes, and its new text. An empty text clears it. */
function slotFor(event: SandboxEvent): [name: string, text: string] | undefined {
  switch (event.type) {
    case 'egress-mode':
      return ['egress', EGRESS_MODES[event.mode]];
    case 'egress-refused':
      return ['refusal', `refused ${hostAndPort(event)}`];
    case 'egress-allowed':
      return ['refusal', ''];
    case 'budget-exhausted':
      return ['budget', 'token budget used up'];
    case 'budget-set':
      return ['budget', ''];
    case 'sign-in':
      return [`sign-in:${event.agent}`, event.failing ? `sign ${event.agent} in on the host` : ''];
    case 'handoffs-waiting':
      return ['handoff', event.count === 0 ? '' : `handoffs waiting: ${event.count}`];
    case 'warning':
      return event.source === 'protection' ? ['protection', 'see the warnings at exit'] : undefined;
    default:
      return undefined;
  }
}

export function hostAndPort({ host, port }: { host: string; port: number }): string {
  return port ? `${host}:${port}` : host;
}
