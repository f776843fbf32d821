import { join } from 'node:path';
import { errorMessage } from '../../shared/errors.ts';
import { IN_SANDBOX } from '../../store/layout.ts';
import type { Session } from '../session.ts';

/** Relays Telegram messages to the agent, the way that handoff notices go. The bot's token stays on the host. */
export async function telegramService(session: Session): Promise<void> {
  const { plan, secrets, context } = session;
  const token = secrets.host.TELEGRAM_BOT_TOKEN;
  if (!plan.telegram || !token) return;
  const { relayTelegram } = await import('../../channels/telegram-relay.ts');
  const { botApi } = await import('../../channels/bot-api.ts');
  const stopped = new AbortController();
  const api = botApi(token, { env: context.env, caFile: plan.network.caFile, signal: stopped.signal });
  const settings = { senders: plan.telegram.senders, offsetFile: join(plan.sandboxDir, IN_SANDBOX.telegramOffset) };
  session.afterStop(() => stopped.abort());
  session.onFirstReady(() => {
    const listener = {
      canNotify: () => session.canNotify(),
      notify: (text: string) => session.notify(text),
      warn: (text: string) => session.warn('telegram', text),
    };
    relayTelegram(api, settings, listener, stopped.signal).catch((error) => {
      if (!stopped.signal.aborted) listener.warn(`The Telegram relay has stopped: ${errorMessage(error)}`);
    });
  });
}
