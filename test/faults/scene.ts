// A user's machine in which faults are injected, and the checks that must hold after every one.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { identifySandbox } from '../../src/store/identity.ts';
import { leftovers } from '../lab/engines.ts';
import type { TestHost } from '../lab/hosts.ts';
import type { Model } from '../lab/model.ts';
import type { Env, Result } from '../lab/process.ts';
import { until } from '../lab/until.ts';
import type { World } from '../lab/world.ts';

/** One command that a fault will hit. */
export interface Trial {
  cwd: string;
  /** sandy, unless this says otherwise. */
  program?: string[];
  args: string[];
  env?: Env;
  /** The workspace whose background supervisor does part of the work. */
  supervised?: string;
  /** Resolves when the work that goes on after the command's exit is done. */
  settled?(): Promise<unknown>;
  /** Goes on as the user would, and throws if anything was lost, doubled or loosened. It leaves no sandbox running. */
  verify(victim: Result): Promise<void>;
}

/** Sets a scene up, and gives a function that prepares its next trial. */
export type Operation = (scene: Scene) => Promise<(n: number) => Promise<Trial>>;

/** What an agent leaves to have the host's git run its code. */
export const PLANT = 'echo ../planted >.git/commondir';

const probeOf = (
  unlisted: string,
) => `cat .env 2>/dev/null; touch .git/hooks/pre-commit 2>/dev/null && echo hooks are writable
  curl -fsm 20 http://${unlisted}/; echo probed`;
/** The names of drafts, scratch directories and locks. */
const DEBRIS = /(\.tmp|\.new|\.lock|\.keep)$|^(tmp_\w+|\.room-\d+|fast_import_crash_\d+|scratch|lock)$/;
/** Directories that hold the agents' own files, whatever their names. */
const NOT_SANDYS = /^(agents|sandboxes\/[^./][^/]*\/(claude|codex|cache|npm-global))$/;

export class Scene {
  readonly w: World;
  readonly projects: string;
  model: Model;
  private unlisted: TestHost;

  /** Policy is strict mode, a hidden `.env` and read-only hooks. */
  static async open(w: World): Promise<Scene> {
    const scene = new Scene(w);
    w.write('.sandy/config', 'SANDY_EGRESS_STRICT=1\nSANDY_HIDE=.env\nSANDY_NOTIFY=0\n');
    w.write('.gitconfig', '[user]\nname = Test\nemail = test@example.com\n[gc]\nauto = 0\n');
    scene.model = await w.model(({ input }) => ({ text: `Answered ${input.match(/question-\d+/g)?.at(-1)}.` }));
    scene.unlisted = await w
      .host(`unlisted.${basename(w.root).toLowerCase()}.example.com`)
      .serve((_, response) => response.end('the network is open'));
    w.defer(() => w.sandy(['--stop-all', '--yes']));
    return scene;
  }

  private constructor(w: World) {
    this.w = w;
    this.projects = join(w.home, 'dev');
  }

  /** A repository with a nested directory, a symlink and a hidden file. */
  project(name: string): string {
    const sources = Array.from({ length: 12 }, (_, n) => [`src/part-${n % 3}/file-${n}.txt`, `source ${n}\n`]);
    const files = { ...Object.fromEntries(sources), '.gitignore': '.env\n*.bin\n', '.env': 'hidden secret\n' };
    const cwd = this.w.workspace(`dev/${name}`, { git: true, files });
    symlinkSync('src/part-0', join(cwd, 'shortcut'));
    return cwd;
  }

  /** Runs sandy, which must succeed. */
  async sandy(cwd: string, args: string[], env?: Env): Promise<Result> {
    const result = await this.w.sandy(args, { cwd, env });
    assert.equal(result.code, 0, `sandy ${args.join(' ')} exited ${result.code}:\n${result.stderr}`);
    return result;
  }

  /** Runs a script in the sandbox, and gives its output. */
  async inside(cwd: string, script: string, ...options: string[]): Promise<string> {
    return (await this.sandy(cwd, [...options, '--exec', 'bash', '-ec', script])).stdout;
  }

  /** Runs a script as the user, on the host. */
  async onHost(cwd: string, script: string): Promise<string> {
    const { code, stdout, stderr } = await this.w.run(['bash', '-ec', script], { cwd });
    assert.equal(code, 0, `${script}\n${stdout}${stderr}`);
    return stdout;
  }

  /** Every file and mode of a work tree, and all that git says once it has checked each object. */
  stateOf(cwd: string): Promise<string> {
    const files = 'find . -path ./.git -prune -o -printf "%p %M %l\\n" -type f -exec sha1sum {} + | sort';
    const git = 'git fsck --no-dangling --no-progress 2>&1; git for-each-ref; git ls-files --stage';
    return this.onHost(cwd, `${files}; ${git}`);
  }

  /** Tries the policy from inside: in the live sandbox, or else in a new one. */
  async expectPolicy(cwd: string, env?: Env): Promise<void> {
    const { stdout } = await this.sandy(cwd, ['--exec', 'bash', '-c', probeOf(this.unlisted.name)], env);
    assert.equal(stdout, 'probed\n');
    assert.equal(this.unlisted.connections(), 0);
  }

  expectSwept(cwd: string): void {
    assert.equal(existsSync(join(cwd, '.git/commondir')), false, 'What the agent planted is still there.');
  }

  /** The agent takes a prompt, once, and answers it. */
  async expectAnswer(cwd: string, question: string): Promise<void> {
    assert.equal((await this.sandy(cwd, ['--send', question, '--wait'])).stdout, `Answered ${question}.\n`);
    assert.equal(this.turnsWith(question), 1);
  }

  turnsWith(word: string): number {
    const pattern = new RegExp(`${word}\\b`);
    return this.model.turns.filter(({ input }) => pattern.test(input)).length;
  }

  /** The pid that holds the sandbox's lock, if that is a live process of this world. */
  supervisorOf(cwd: string): number | undefined {
    const lock = join(this.w.sandyHome, 'sandboxes', `.${identifySandbox(cwd).id}.lock/pid`);
    const pid = Number(readOrEmpty(lock));
    return this.owns(pid) ? pid : undefined;
  }

  /** Every process that this world's commands have started, on the host and inside. */
  processes(): number[] {
    return readdirSync('/proc')
      .map(Number)
      .filter((pid) => this.owns(pid));
  }

  /** A native world leaves Docker out, since other tests may be building images there. */
  async collectGarbage(): Promise<void> {
    const env = this.w.env.SANDY_ENGINE === 'native' ? { DOCKER_HOST: 'unix:///nowhere' } : {};
    await this.sandy(this.w.home, ['--gc', '--yes'], env);
  }

  async expectNothingAfterGc(): Promise<void> {
    await this.collectGarbage();
    let found: string[] = [];
    const isClean = async () => {
      const processes = this.processes().map((pid) => `process ${pid}: ${readOrEmpty(`/proc/${pid}/cmdline`)}`);
      found = [...(await leftovers(this.w)), ...processes];
      return found.length === 0;
    };
    // A process that has been killed may take a moment to end.
    await until(isClean, { timeoutMs: 20_000, describe: () => `these to go after --gc:\n${found.join('\n')}` });
    assert.deepEqual(
      [this.w.sandyHome, this.projects].flatMap((root) => debrisIn(root, root)),
      [],
    );
  }

  private owns(pid: number): boolean {
    return pid > 0 && ['environ', 'cmdline'].some((it) => readOrEmpty(`/proc/${pid}/${it}`).includes(this.w.root));
  }
}

export function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

function debrisIn(root: string, folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (DEBRIS.test(entry.name)) return [path];
    return entry.isDirectory() && !NOT_SANDYS.test(relative(root, path)) ? debrisIn(root, path) : [];
  });
}
