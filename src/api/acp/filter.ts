// The Agent Client Protocol lets an agent have the editor read files and run programs, and the editor runs on the host.
// So each message is taken apart here, and only what is known to be harmless is put together again.
import { join, relative } from 'node:path';
import type { Activity } from '../../shared/activity.ts';
import { asObject, type JsonObject, parseObject } from '../../shared/json.ts';
import { isWithin } from '../../shared/paths.ts';
import type { Workspace } from '../../workspace/identity.ts';

/** Each is one line of JSON, without its line feed. */
export interface Passage {
  toAgent?: string;
  toEditor?: string;
}

/** What an agent may ask of the editor or tell it. They only show something to the user. */
const AGENT_METHODS = [
  'session/update',
  'session/request_permission',
  'elicitation/create',
  'elicitation/complete',
  'auth/status_update',
  'quota/status_update',
  '$/cancel_request',
];
/** A later version could give a known message new powers. */
const PROTOCOL_VERSION = 1;
const MAX_OPEN_QUESTIONS = 100;
const [METHOD_NOT_FOUND, INVALID_PARAMS, PARSE_ERROR] = [-32601, -32602, -32700];

export class AcpFilter {
  private readonly workspace: Workspace;
  private readonly warn: (text: string) => void;
  /** By id, the method of each of the editor's requests that has no answer yet. */
  private readonly requests = new Map<unknown, unknown>();
  /** The ids of the agent's. */
  private readonly questions = new Set<unknown>();
  private isInitialized = false;

  constructor(workspace: Workspace, warn: (text: string) => void) {
    this.workspace = workspace;
    this.warn = warn;
  }

  get activity(): Activity {
    if (this.questions.size > 0) return 'waiting';
    if ([...this.requests.values()].includes('session/prompt')) return 'working';
    return this.isInitialized ? 'idle' : 'starting';
  }

  fromEditor(line: string): Passage {
    const message = parseObject(line);
    if (!message) return line.trim() ? { toEditor: failure(null, PARSE_ERROR, 'Send one JSON object a line.') } : {};
    const { id, method } = message;
    if (method === undefined) this.questions.delete(id);
    if (method === undefined || message.params === undefined) return this.passOn(message);
    const params = { ...asObject(message.params) };
    if (method === 'initialize') Object.assign(params, withoutHostAccess(params));
    if (Array.isArray(params.mcpServers) && params.mcpServers.length > 0) {
      const names = params.mcpServers.map((server) => asObject(server).name).join(', ');
      this.warn(
        `The editor's MCP servers are left out, since they hold the host's programs and keys: ${names}. Add them to the agent's own settings.`,
      );
      params.mcpServers = [];
    }
    if (typeof params.cwd === 'string') {
      const inside = this.pathInside(params.cwd);
      const cause = `${params.cwd} is outside the sandbox of ${this.workspace.path}. Give sandy that folder with --workspace.`;
      if (!inside) return { toEditor: failure(id, INVALID_PARAMS, cause) };
      params.cwd = inside;
    }
    return this.passOn({ ...message, params });
  }

  fromAgent(line: string): Passage {
    const { id, method, params, result, error } = parseObject(line) ?? {};
    if (id !== undefined && typeof id !== 'string' && typeof id !== 'number') return {};
    if (method === undefined) {
      if (!this.requests.has(id)) return {};
      const toEditor = harmless(error === undefined ? { id, result: result ?? null } : { id, error });
      this.isInitialized ||= this.requests.get(id) === 'initialize';
      this.requests.delete(id);
      if (this.requests.size === 0) this.questions.clear();
      return { toEditor };
    }
    // In this mode the editor would open an address of the agent's choice in the host's browser.
    const opensUrl = method === 'elicitation/create' && asObject(params).mode !== 'form';
    if (
      !AGENT_METHODS.includes(method as string) ||
      opensUrl ||
      (id !== undefined && this.questions.size >= MAX_OPEN_QUESTIONS)
    ) {
      // Agents send notifications of their own invention all the time, and expect nothing of them.
      if (id === undefined) return {};
      const name = typeof method === 'string' ? method.slice(0, 80) : '';
      this.warn(`The agent's request ${name} was kept from the editor, which runs on the host.`);
      return { toAgent: failure(id, METHOD_NOT_FOUND, 'sandy does not pass this to the editor. Use your own tools.') };
    }
    const toEditor = harmless({ id, method, params });
    if (id !== undefined) this.questions.add(id);
    return { toEditor };
  }

  private passOn(message: JsonObject): Passage {
    if (message.id !== undefined && message.method !== undefined) this.requests.set(message.id, message.method);
    return { toAgent: JSON.stringify(message) };
  }

  private pathInside(path: string): string | undefined {
    const { path: physical, typedPath, sandboxPath } = this.workspace;
    const root = [physical, typedPath].find((it) => isWithin(it, join(path)));
    return root && join(sandboxPath, relative(root, path));
  }
}

/** An agent that is told of no such powers uses its own tools, inside the sandbox. */
function withoutHostAccess({ protocolVersion, clientCapabilities }: JsonObject): JsonObject {
  const { session, plan, elicitation } = asObject(clientCapabilities);
  const { form } = asObject(elicitation);
  return {
    protocolVersion: Math.min(Number(protocolVersion), PROTOCOL_VERSION),
    clientCapabilities: {
      fs: { readTextFile: false, writeTextFile: false },
      terminal: false,
      session,
      plan,
      elicitation: form ? { form } : undefined,
    },
  };
}

/** `_meta` carries editors' own extensions. It and a way to sign in can each name a command for the editor to run. */
function harmless(message: JsonObject): string {
  return JSON.stringify({ jsonrpc: '2.0', ...message }, (key, value) => {
    if (key.toLowerCase() === '_meta') return undefined;
    if (key.toLowerCase() !== 'authmethods') return value;
    const ways = [value].flat().map(asObject);
    return ways.flatMap(({ id, name, description, type = 'agent' }) =>
      type === 'agent' ? { id, name, description } : [],
    );
  });
}

function failure(id: unknown, code: number, message: string): string {
  return JSON.stringify({ jsonrpc: '2.0', id: id ?? null, error: { code, message } });
}
