import { dirname } from 'node:path';
import { hostPath } from '../../agents/common/host-paths.ts';
import { latestLogin, tokensIn } from '../../agents/common/logins.ts';
import type { LoginSource, Token } from '../../agents/tokens.ts';
import { readUserFile } from '../../facts/user-files.ts';
import { Log } from '../../host/log.ts';
import { parseObject } from '../../shared/json.ts';
import { isNearlyFull } from '../../store/reserve.ts';
import { hostCommand, type TokenHost } from './host.ts';
import type { TokenStore } from './keeper.ts';
import { renewOnce } from './renewal.ts';

/** Asking a keyring starts a program. A renewal always asks anew. */
const KEYRING_CACHE_MS = 30_000;
const DISK_FULL = 'the disk that holds it is full';

/** A login of the user's own CLI, which sandy only reads. */
export class LoginStore implements TokenStore {
  /** Each CLI renews a token that has under five minutes left, so an earlier run would do nothing. */
  readonly marginMs: number;
  /** The whole login, as it was last read. */
  text: string | undefined;
  private readonly host: TokenHost;
  private readonly source: LoginSource;
  private keyring: { at: number; text: Promise<string | undefined> } | undefined;

  constructor(host: TokenHost, source: LoginSource) {
    this.host = host;
    this.source = source;
    this.marginMs = source.renewal ? 4 * 60_000 : 0;
  }

  async read(): Promise<Token | undefined> {
    const { agent, context, workspace, hide } = this.host;
    const { files, fromKeyring, token } = this.source;
    if (fromKeyring && (!this.keyring || Math.abs(Date.now() - this.keyring.at) > KEYRING_CACHE_MS))
      this.keyring = { at: Date.now(), text: fromKeyring(context.env) };
    const inKeyring = await this.keyring?.text;
    // The launch has already warned of a file that cannot be used.
    const quiet = { ...context, log: new Log() };
    const inFiles = files.map((path) => readUserFile(quiet, workspace, hostPath(agent, context, path)));
    const text = latestLogin(this.source, [inKeyring, ...inFiles]);
    if (text !== this.text) hide(tokensIn(parseObject(text)));
    this.text = text;
    return text ? token(text) : undefined;
  }

  async renew(stale: Token | undefined): Promise<string | undefined> {
    const { renewal, files } = this.source;
    const isReplaced = async (): Promise<boolean> => {
      this.keyring = undefined;
      const token = await this.read();
      return token?.value !== stale?.value;
    };
    if (await isReplaced()) return undefined;
    if (!stale) return 'the host is signed out';
    if (!renewal) return `${this.host.agent.title} renews it only when you use it on the host`;
    const command = hostCommand(this.host, { ...renewal, obeys: [...files, ...renewal.obeys] });
    if (typeof command === 'string') return command;
    const { agent, context } = this.host;
    // The CLI would spend the refresh token and fail to save the next one, which signs the user out.
    if (files.some((path) => isNearlyFull(dirname(hostPath(agent, context, path))))) return DISK_FULL;
    const cause = await renewOnce(
      { home: context.home, agent: agent.name, stale, isReplaced },
      command,
      renewal.dialogue,
    );
    this.keyring = undefined;
    return cause;
  }

  complaint(cause: string | undefined): string {
    const { title, signIn } = this.source;
    const fix = cause === DISK_FULL ? 'Free some space' : `Sign in on the host with \`${signIn}\``;
    return `${title} could not be renewed${cause ? `: ${cause}` : ''}. ${fix}. The sandbox then goes on with no restart.`;
  }
}
