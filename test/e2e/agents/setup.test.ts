// Each real agent gets a full set-up, and runs with no sandbox and then inside. Every part of the set-up holds a word
// that starts with `mark_`, and the model must receive the same ones both times.
import { stringify } from 'smol-toml';
import { expect, test } from 'vitest';
import { NATIVE, on } from '../../lab/engines.ts';
import { runThenReport, world } from '../../lab/index.ts';
import { hostProgram } from '../../lab/vendors.ts';
import { MODELS } from './kit.ts';
import { described, dotfile, remoteServer, stdioServer } from './setup-kit.ts';

const TOKEN = 'ghp_0123456789abcdefghijABCDEFGHIJ456789';
const HEADERS = { Authorization: `Bearer ${TOKEN}` };
const json = JSON.stringify;
const BLOCKING = '#!/bin/sh\necho mark_hook >&2\nexit 2\n';

function plugin(w) {
  const manifest = { name: 'mine', owner: { name: 'me' }, plugins: [{ name: 'kit', source: './kit' }] };
  w.write('market/.claude-plugin/marketplace.json', json(manifest));
  w.write('market/kit/.claude-plugin/plugin.json', json({ name: 'kit', version: '1.0.0' }));
  w.write('market/kit/skills/plugged/SKILL.md', described('plugged', 'mark_plugin'));
  return `${w.home}/market`;
}

function hooks(w, event) {
  const command = w.write('bin/guard', BLOCKING, 0o755);
  return { [event]: [{ matcher: '.*', hooks: [{ type: 'command', command }] }] };
}

/** What Codex stores when the user approves each hook. */
async function trustInHooks(w) {
  const server = w.spawnProgram([hostProgram('codex'), 'app-server']);
  const params = { clientInfo: { name: 'test', version: '1' } };
  for (const [id, method] of ['initialize', 'hooks/list'].entries())
    server.child.stdin.write(`${json({ id, method, params })}\n`);
  const [, key, trusted_hash] = await server.waitFor(/"key":"(.*?)".*"currentHash":"(.*?)"/);
  await server.stop();
  return { [key]: { trusted_hash } };
}

const SETUPS = {
  claude: {
    marks: 'above command hook import instructions local model plugin remote rule skill stdio subagent',
    args: ['--permission-mode', 'bypassPermissions', '-p'],
    async make(w, { cwd, url, server, host }) {
      Object.assign(w.env, { IS_SANDBOX: '1', ANTHROPIC_MODEL: 'mark_model' });
      dotfile(w, '.claude/CLAUDE.md', 'mark_instructions\n@~/notes/style.md\n');
      w.write('notes/style.md', 'mark_import');
      w.write('CLAUDE.md', 'mark_above');
      w.write('.claude/rules/sandy.md', 'mark_rule');
      dotfile(w, '.claude/skills/one/SKILL.md', described('one', 'mark_skill'), '.claude/skills/one');
      dotfile(w, '.claude/commands/two.md', described('two', 'mark_command'), '.claude/commands');
      w.write('.claude/agents/three.md', described('three', 'mark_subagent'));
      w.write('.claude/settings.json', json({ hooks: hooks(w, 'PreToolUse') }));
      const stdio = (tool) => ({ command: 'node', args: [server, tool] });
      const mcpServers = { near: stdio('mark_stdio'), far: { type: 'http', url, headers: HEADERS } };
      const projects = {
        [cwd]: { mcpServers: { local: stdio('mark_local') } },
        '/elsewhere': { mcpServers: { other: stdio('mark_other') } },
      };
      w.write('.claude.json', json({ mcpServers, projects }));
      await host('plugin', 'marketplace', 'add', plugin(w));
      await host('plugin', 'install', 'kit@mine');
    },
  },
  codex: {
    marks: 'hook instructions plugin remote shared skill stdio',
    // Codex sends a skill only when the prompt names it.
    prompt: '$one $two $kit:plugged',
    args: ['exec', '--dangerously-bypass-approvals-and-sandbox'],
    async make(w, { url, server, host, model }) {
      Object.assign(w.env, { ROUTER_KEY: w.env.OPENAI_API_KEY, OPENAI_API_KEY: undefined, FAR_TOKEN: TOKEN });
      w.env.CODEX_HOME = `${w.home}/.codex-work`;
      dotfile(w, '.codex-work/AGENTS.md', 'mark_instructions');
      w.write('.codex-work/skills/one/SKILL.md', described('one', 'mark_skill'));
      dotfile(w, '.agents/skills/two/SKILL.md', described('two', 'mark_shared'), '.agents/skills');
      const config = {
        ...{ model: 'mine', model_provider: 'router', analytics: { enabled: false } },
        model_providers: { router: { name: 'Router', base_url: `${model.url}/v1`, env_key: 'ROUTER_KEY' } },
        mcp_servers: {
          near: { command: 'node', args: [server, 'mark_stdio'], required: true },
          far: { url, bearer_token_env_var: 'FAR_TOKEN', required: true },
        },
      };
      w.write('.codex-work/hooks.json', json({ hooks: hooks(w, 'PreToolUse') }));
      w.write('.codex-work/config.toml', stringify({ ...config, hooks: { state: await trustInHooks(w) } }));
      await host('plugin', 'marketplace', 'add', plugin(w));
      await host('plugin', 'add', 'kit@mine');
    },
  },
  gemini: {
    marks: 'hook instructions plugin remote skill stdio subagent',
    args: ['--yolo', '-p'],
    async make(w, { url, server }) {
      Object.assign(w.env, { GEMINI_CLI_TRUST_WORKSPACE: 'true', GEMINI_MODEL: 'gemini-2.5-flash' });
      dotfile(w, '.gemini/GEMINI.md', 'mark_instructions');
      w.write('.gemini/skills/one/SKILL.md', described('one', 'mark_skill'));
      w.write('.gemini/agents/two.md', described('two', 'mark_subagent'));
      w.write('.gemini/extensions/kit/gemini-extension.json', json({ name: 'kit', version: '1.0.0' }));
      w.write('.gemini/extensions/kit/GEMINI.md', 'mark_plugin');
      const mcpServers = {
        near: { command: 'node', args: [server, 'mark_stdio'] },
        far: { httpUrl: url, headers: HEADERS },
      };
      const security = { auth: { selectedType: 'gemini-api-key' } };
      const privacy = { usageStatisticsEnabled: false };
      dotfile(w, '.gemini/settings.json', json({ mcpServers, hooks: hooks(w, 'BeforeTool'), security, privacy }));
    },
  },
  opencode: {
    marks: 'file instructions listed remote shared skill stdio subagent',
    args: ['run', '--auto'],
    async make(w, { url, server, model }) {
      const apiKey = w.env.ANTHROPIC_API_KEY;
      Object.assign(w.env, { ANTHROPIC_API_KEY: undefined, FAR_TOKEN: TOKEN });
      w.write('.claude/CLAUDE.md', 'mark_instructions');
      w.write('notes/style.md', 'mark_listed');
      w.write('.claude/skills/one/SKILL.md', described('one', 'mark_shared'));
      w.write('.config/opencode/skills/two/SKILL.md', described('two', 'mark_skill'));
      w.write('.config/opencode/prompt.txt', 'mark_file');
      dotfile(w, '.config/opencode/agents/three.md', described('three', 'mark_subagent'), '.config/opencode/agents');
      const config = {
        ...{ model: MODELS.OPENCODE_MODEL, instructions: ['~/notes/style.md'] },
        agent: { build: { prompt: '{file:./prompt.txt}' } },
        provider: { anthropic: { options: { baseURL: `${model.url}/v1`, apiKey } } },
        mcp: {
          near: { type: 'local', command: ['node', server, 'mark_stdio'] },
          far: { type: 'remote', url, headers: { Authorization: 'Bearer {env:FAR_TOKEN}' } },
        },
      };
      w.write('.config/opencode/opencode.jsonc', `// mine\n${json(config)}`);
    },
  },
  grok: {
    marks: 'hook instructions plugin rule shared skill',
    args: ['--always-approve', '-p'],
    async make(w, { url, server, host, model }) {
      w.env.GROK_XAI_API_BASE_URL = `${model.url}/v1`;
      dotfile(w, '.grok/AGENTS.md', 'mark_instructions');
      w.write('.grok/rules/one.md', 'mark_rule');
      w.write('.grok/skills/two/SKILL.md', described('two', 'mark_skill'));
      w.write('.claude/skills/three/SKILL.md', described('three', 'mark_shared'));
      w.write('.grok/hooks/mine.json', json({ hooks: hooks(w, 'PreToolUse') }));
      const mcp_servers = { near: { command: 'node', args: [server, 'mark_stdio'] }, far: { url, headers: HEADERS } };
      w.write('.grok/config.toml', stringify({ mcp_servers }));
      await host('plugin', 'install', `${plugin(w)}/kit`, '--trust');
    },
  },
};

test.for(Object.keys(SETUPS))(
  '%s gives the model the same set-up inside as outside',
  { timeout: 240_000 },
  async (name) => {
    const { marks, args, make, prompt = 'go' } = SETUPS[name];
    const w = on(NATIVE, world({ env: { SANDY_AGENT: name } }));
    const cwd = w.workspace('app', { git: true });
    const model = await w.model(runThenReport('echo ran'));
    const remote = await remoteServer(w, TOKEN);
    const host = async (...given) => {
      const result = await w.run([hostProgram(name), ...given], { cwd });
      expect(result.code, result.stderr).toBe(0);
    };
    await make(w, { cwd, url: remote.url, server: stdioServer(w), host, model });
    const received = () => {
      const requests = model.requests.splice(0);
      const found = requests.flatMap(({ body }) => body.match(/(?<=mark_)[a-z]+/g) ?? []);
      const keys = json(requests.map(({ headers }) => headers)).match(/[\w-]+-host-key-\w+/g);
      const hasToken = remote.seen.splice(0).includes(`/mcp Bearer ${TOKEN}`);
      return { marks: [...new Set(found)].sort().join(' '), keys: [...new Set(keys)], hasToken };
    };

    await host(...args, prompt);
    const outside = received();
    expect(outside).toEqual({ marks, keys: [expect.any(String)], hasToken: true });
    const run = await w.sandy(['-p', prompt], { cwd });
    expect(run.code, run.stderr).toBe(0);
    expect(received(), run.stderr).toEqual(outside);
    expect(run.stderr).not.toMatch(/cannot run|no credentials|Credentials inside|could not be written/);

    const search = `grep -rsl -e ${TOKEN.replace('0', '[0]')} -e host-ke[y] -e mark_othe[r] ~ /tmp /opt/sandy-state /proc/[0-9]*/environ`;
    expect((await w.sandy(['--exec', 'sh', '-c', search], { cwd })).stdout).toBe('');
  },
);
