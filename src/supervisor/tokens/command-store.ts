import { headerValue } from '../../agents/common/logins.ts';
import type { CommandSource, Token } from '../../agents/tokens.ts';
import { run } from '../../shared/run.ts';
import { hostCommand, type TokenHost } from './host.ts';
import type { TokenStore } from './keeper.ts';

const TIMEOUT_MS = 60_000;
const MAX_OUTPUT = 16 << 10;

/** A token that a command of the user's prints. It is kept in memory only. */
export class CommandStore implements TokenStore {
  readonly marginMs = 0;
  private readonly host: TokenHost;
  private readonly source: CommandSource;
  private readonly secrets: Record<string, string>;
  private token: Token | undefined;

  constructor(host: TokenHost, source: CommandSource, secrets: Record<string, string>) {
    this.host = host;
    this.source = source;
    this.secrets = secrets;
  }

  async read(): Promise<Token | undefined> {
    return this.token;
  }

  async renew(stale: Token | undefined): Promise<string | undefined> {
    if (this.token?.value !== stale?.value) return undefined;
    const wanted = this.source.command((name) => this.secrets[name]);
    if (!wanted) return 'it is no longer set as it was at launch';
    const command = hostCommand(this.host, wanted);
    if (typeof command === 'string') return command;
    const { argv, env, cwd } = command;
    const { status, stdout, timedOut } = await run(argv, {
      env,
      cwd,
      timeoutMs: TIMEOUT_MS,
      killsGroup: true,
      keepFirst: MAX_OUTPUT,
    });
    // What it printed may be a secret, and the cause also reaches the agent.
    if (status !== 0)
      return timedOut ? `it did not end within ${TIMEOUT_MS / 1000} s` : `it ended with status ${status}`;
    const value = headerValue(stdout);
    if (!value) return 'it did not print one line';
    this.host.hide([value]);
    const headers = Object.fromEntries((wanted.alsoIn ?? []).map((name) => [name, value]));
    this.token = { value, expiresAt: Date.now() + wanted.ttlMs, headers };
    return undefined;
  }

  complaint(cause: string | undefined): string {
    return `${this.source.title} gave no usable token${cause ? `: ${cause}` : ''}. ${this.source.fix}`;
  }
}
