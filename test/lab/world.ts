import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Script } from '../../src/cli/demo/model/types.ts';
import { shareInstalls } from './engines.ts';
import { addHost, addName, type Defer, type TestHost, type Zone } from './hosts.ts';
import { type Model, startModel } from './model.ts';
import { type Env, type Result, type Running, type RunOptions, start } from './process.ts';
import { openTerminal, type Terminal, type TerminalOptions } from './terminal.ts';

/** The argv that runs the built CLI. */
export const SANDY = [process.execPath, fileURLToPath(new URL('../../dist/sandy.cjs', import.meta.url))];

export const DUMMY_KEYS = {
  ANTHROPIC_API_KEY: 'sk-ant-api03-dummy-host-key-7c1e5a90b3d2f846',
  OPENAI_API_KEY: 'sk-dummy-openai-host-key-4b8d02e6a1f7c953',
  GEMINI_API_KEY: 'dummy-gemini-host-key-9e3a6c14d8b0f275',
  XAI_API_KEY: 'xai-dummy-host-key-2f6b9d47c0e8a135',
};

export interface WorldOptions {
  /** Added to every command's environment, such as SANDY_ENGINE or SANDY_LINK. */
  env?: Env;
}

export interface WorkspaceOptions {
  /** Makes it a repository with one commit on `main`. */
  git?: boolean;
  files?: Record<string, string>;
}

/** One user's machine: a throwaway home, and all that a test starts in it. */
export interface World {
  root: string;
  home: string;
  sandyHome: string;
  /** Every command's environment. A test may change it. */
  env: Env;
  /** Makes `~/NAME` and returns its path. */
  workspace(name: string, options?: WorkspaceOptions): string;
  /** Writes a file, with its parents. A relative path starts at the home. */
  write(path: string, content: string, mode?: number): string;
  git(cwd: string, ...args: string[]): string;
  /** Runs sandy to its end. */
  sandy(args: readonly string[], options?: RunOptions): Promise<Result>;
  /** Starts sandy, with its stdin open. */
  spawn(args: readonly string[], options?: RunOptions): Running;
  /** Starts sandy on a terminal. */
  terminal(args: readonly string[], options?: TerminalOptions): Terminal;
  /** The same three for any program. */
  run(argv: readonly string[], options?: RunOptions): Promise<Result>;
  spawnProgram(argv: readonly string[], options?: RunOptions): Running;
  terminalProgram(argv: readonly string[], options?: TerminalOptions): Terminal;
  /** Starts a scripted model and points this world's providers at it. */
  model(script: Script): Promise<Model>;
  host(name: string, zone?: Zone): TestHost;
  dnsName(name: string, addresses: readonly string[]): void;
  /** Adds a clean-up step. The last one added runs first. */
  defer: Defer;
  close(): Promise<void>;
}

const FROM_THE_LAB = /^(PATH|LANG|DOCKER_HOST|CONTAINERS_\w+|npm_config_registry|SANDY_(?!LAB|HOME)\w+)$/;

export function createWorld(options: WorldOptions = {}): World {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'w-')));
  const home = join(root, 'home');
  const sandyHome = join(home, '.sandy');
  const temporary = join(root, 'tmp');
  for (const folder of [home, temporary]) mkdirSync(folder);
  const inherited = Object.entries(process.env).filter(([name]) =>
    process.env.SANDY_LAB ? FROM_THE_LAB.test(name) : name === 'PATH',
  );
  const env: Env = {
    ...Object.fromEntries(inherited),
    ...{ HOME: home, SANDY_HOME: sandyHome, TMPDIR: temporary, TERM: 'xterm-256color' },
    ...DUMMY_KEYS,
    SANDY_TOOLCHAINS: 'none',
    ...options.env,
  };
  if (process.env.SANDY_LAB && process.env.SANDY_ENGINE === 'native') shareInstalls(sandyHome);
  const cleanUps: (() => unknown)[] = [() => rmSync(root, { recursive: true, force: true, maxRetries: 3 })];
  const defer: Defer = (cleanUp) => void cleanUps.push(cleanUp);
  const here = <T extends RunOptions>(given?: T) => ({ cwd: home, ...given, env: { ...env, ...given?.env } });

  const world: World = {
    root,
    home,
    sandyHome,
    env,
    defer,
    workspace: (name, given) => makeWorkspace(world, name, given),
    write(path, content, mode) {
      const file = resolve(home, path);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, content, { mode });
      return file;
    },
    git: (cwd, ...args) =>
      execFileSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], {
        ...here({ cwd }),
        encoding: 'utf8',
        stdio: 'pipe',
      }).trim(),
    sandy: (args, given) => world.run([...SANDY, ...args], given),
    spawn: (args, given) => world.spawnProgram([...SANDY, ...args], given),
    terminal: (args, given) => world.terminalProgram([...SANDY, ...args], given),
    run: (argv, given) => world.spawnProgram(argv, { input: '', ...given }).done,
    spawnProgram(argv, given) {
      const running = start(argv, here(given));
      defer(running.stop);
      return running;
    },
    terminalProgram(argv, given) {
      const terminal = openTerminal(mkdtempSync(join(root, 't-')), argv, here(given));
      defer(terminal.close);
      return terminal;
    },
    async model(script) {
      const model = await startModel(script);
      Object.assign(env, model.env);
      defer(model.close);
      return model;
    },
    host: (name, zone = 'public') => addHost(name, zone, defer),
    dnsName: (name, addresses) => addName(name, addresses, defer),
    close: () => runAll(cleanUps.splice(0).reverse()),
  };
  return world;
}

function makeWorkspace(world: World, name: string, { git, files = {} }: WorkspaceOptions = {}): string {
  const path = join(world.home, name);
  mkdirSync(path, { recursive: true });
  for (const [file, content] of Object.entries(files)) world.write(join(path, file), content);
  if (git) {
    world.git(path, 'init', '-q', '-b', 'main');
    world.git(path, 'add', '-A');
    world.git(path, 'commit', '-q', '--allow-empty', '-m', 'First');
  }
  return path;
}

async function runAll(steps: (() => unknown)[]): Promise<void> {
  const errors: unknown[] = [];
  for (const step of steps) {
    try {
      await step();
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length > 0) throw new AggregateError(errors, `Clean-up failed: ${errors.join('; ')}`);
}
