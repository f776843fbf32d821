import { type Deferred, deferred, within } from '../../shared/waiting.ts';
import { type ModelServer, startModelServer } from './model/server.ts';
import type { Reply, Turn } from './model/types.ts';

const TURN_TIMEOUT_MS = 30_000;

/** The model behind one of the demo's sandboxes. It makes the real agent run one command a turn. */
export class ScriptedAgent {
  private server!: ModelServer;
  private next: { command(input: string): string; output: Deferred<string> } | undefined;

  static async start(): Promise<ScriptedAgent> {
    const agent = new ScriptedAgent();
    agent.server = await startModelServer((turn) => agent.reply(turn));
    return agent;
  }

  get url(): string {
    return this.server.url;
  }

  get requests(): ModelServer['requests'] {
    return this.server.requests;
  }

  /** In the turn that `begin` starts, has the agent run a command. Gives what the agent reported of it. */
  async turn(begin: () => Promise<unknown>, command: (input: string) => string): Promise<string> {
    const output = deferred<string>();
    this.next = { command, output };
    await begin();
    const reported = await within(TURN_TIMEOUT_MS, output.promise);
    if (reported === undefined) throw new Error('the agent did not run the command');
    return reported;
  }

  close(): Promise<void> {
    return this.server.close();
  }

  private reply({ input, afterTool }: Turn): Reply {
    if (this.next && !afterTool) return { shell: this.next.command(input) };
    this.next?.output.resolve(input);
    this.next = undefined;
    return { text: 'Done.' };
  }
}
