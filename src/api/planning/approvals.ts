// All that a launch asks the operator. With nobody to ask, the answer is no.

import { type Approval, autoApproves, isApproved, saveApproval } from '../../config/approvals.ts';
import { buildApproval, dockerfileState } from '../../config/build-approval.ts';
import type { Setting } from '../../config/file.ts';
import { isKeyName, KEYS } from '../../config/keys.ts';
import type { Sources } from '../../config/load.ts';
import type { Context } from '../../host/context.ts';
import { projectImageName } from '../../images/project-files.ts';
import type { ImagePlan } from '../../images/types.ts';
import { SandyError } from '../../shared/errors.ts';
import { sha256 } from '../../shared/hash.ts';
import { isWithin } from '../../shared/paths.ts';
import { printable, shellWord, withoutPasswords } from '../../shared/text.ts';
import { type SandboxIdentity, workspaceId } from '../../store/identity.ts';
import { sandboxDir } from '../../store/layout.ts';
import { type Access, approvedLinks, type EscapingLink, linkLine, saveLinks } from '../../workspace/symlinks.ts';
import type { ApprovalRequest, Approve } from './approval-types.ts';

export interface Asking {
  /** Absent when no person is there. */
  approve?: Approve;
  /** No sandbox will start, so what a launch would refuse is only a warning. */
  preview?: boolean;
}

type Kind = ApprovalRequest['kind'];

const HOW_TO_APPROVE = 'To approve, run sandy here once in a terminal, without -p.';

export class Approver {
  private readonly context: Context;
  private readonly sandbox: SandboxIdentity;
  private readonly asking: Asking;

  constructor(context: Context, sandbox: SandboxIdentity, asking: Asking) {
    this.context = context;
    this.sandbox = sandbox;
    this.asking = asking;
  }

  /** Whether the workspace's loosening settings apply. */
  async toSettings({ approvals, gated, pending }: Sources): Promise<boolean> {
    if (pending.length === 0 || autoApproves(this.context)) return true;
    const heading = "This workspace's settings would loosen its sandbox. Whoever wrote the repository chose them:";
    if (await this.askFor('settings', approvals, [heading, ...gated.map(shown)], 'Apply them in this workspace?'))
      return true;
    const names = [...new Set(pending.map(({ name }) => name))].join(', ');
    this.context.log.warn(
      `These settings of the workspace need approval, and are ignored: ${names}. ${HOW_TO_APPROVE}`,
    );
    return false;
  }

  /** Throws unless the folder may be a workspace. */
  async toWorkspace(): Promise<void> {
    const { workspace: path } = this.sandbox;
    const { home, userHome } = this.context;
    if (isWithin(home, path)) {
      throw new SandyError(
        'unsafe_path',
        `${path} lies in SANDY_HOME, which no sandbox may see.`,
        'Run sandy in your project.',
      );
    }
    if (!isWithin(path, userHome) || autoApproves(this.context)) return;
    const risk = `The workspace ${path} holds your whole home folder, with its keys and logins.`;
    const approval: Approval = { kind: 'workspace', workspace: path, hash: sha256(path), names: [] };
    if (await this.obtain('workspace', approval, [risk], 'Let the agent read and change all of it?')) return;
    this.refuse(risk, `Run sandy in your project. ${HOW_TO_APPROVE}`);
  }

  /** For a `.git` file that points at a git directory outside the workspace, which does not point back as a worktree's would. */
  async toGitFolders(folders: string[]): Promise<boolean> {
    const { workspace: path } = this.sandbox;
    const approval: Approval = { kind: 'gitdir', workspace: path, hash: sha256(folders.join('\0')), names: [] };
    const what = `.git leads to ${folders.map(printable).join(' and ')}, which does not point back at this workspace.`;
    if (await this.obtain('git-directory', approval, [what], 'Let the agent read and change that repository?'))
      return true;
    this.context.log.warn(`${what} It is not mounted, so git will not work inside. ${HOW_TO_APPROVE}`);
    return false;
  }

  /** The workspace's own image, if it has a Dockerfile that may be built. */
  async toDockerfile(): Promise<ImagePlan['project']> {
    const { workspace: path } = this.sandbox;
    const state = dockerfileState(path);
    if (state === 'absent') return undefined;
    if (state === 'irregular') {
      this.context.log.warn('.sandy/Dockerfile is reached through a link or is no regular file, so it is not built.');
      return undefined;
    }
    const { approval, files } = buildApproval(path);
    const dockerfile = String(files.get('Dockerfile')).trimEnd().split(/\r?\n/);
    const lines = [
      'This workspace has a Dockerfile. Its commands would run as root on your engine, with no limit on the network:',
      ...dockerfile.map((line) => `| ${line}`),
      `Its build context: ${[...files.keys()].map(printable).join(', ')}`,
    ];
    if (autoApproves(this.context) || (await this.obtain('dockerfile', approval, lines, 'Build it?'))) {
      return { name: projectImageName(workspaceId(this.sandbox)), workspace: path, hash: approval.hash };
    }
    this.context.log.warn(`.sandy/Dockerfile is not approved, so the sandbox goes without it. ${HOW_TO_APPROVE}`);
    return undefined;
  }

  /** The links whose targets may be mounted. Only those that are new are asked about. */
  async toLinks(links: EscapingLink[]): Promise<(EscapingLink & { access: Access })[]> {
    const folder = sandboxDir(this.context.home, workspaceId(this.sandbox));
    const before = approvedLinks(folder);
    const lines = links.map(linkLine);
    const approved = new Map([...before].filter(([line]) => lines.includes(line)));
    const fresh = lines.filter((line) => !approved.has(line));
    const list = fresh.map((line) => `\n  ${printable(line)}`).join('');
    const { preview } = this.asking;
    if (fresh.length > 0 && !preview) {
      const details = ['These symlinks lead out of the workspace:', ...fresh.map(printable)];
      const access = await this.ask('symlinks', details, 'Let the agent read and change what they point at?');
      if (access) for (const line of fresh) approved.set(line, access);
    }
    if (lines.some((line) => !approved.has(line))) {
      const ways = `Remove them, or add their targets with --mount. ${HOW_TO_APPROVE}`;
      this.refuse(`These symlinks lead out of the workspace, and are not approved:${list}`, ways);
    }
    if (!preview && (fresh.length > 0 || approved.size !== before.size)) saveLinks(folder, approved);
    return links.flatMap((link) => {
      const access = approved.get(linkLine(link));
      return access ? [{ ...link, access }] : [];
    });
  }

  /** For a workspace that is a subfolder of a repository. The answer is stored, also when it is no. */
  async toRepository(workTree: string): Promise<Access | undefined> {
    const { home, log } = this.context;
    const { approve, preview } = this.asking;
    const approvalOf = (answer: Access | 'none'): Approval => ({
      kind: 'repository',
      workspace: this.sandbox.workspace,
      hash: sha256(`${answer}\0${workTree}`),
      names: [answer],
    });
    const what = `The workspace is a subfolder of the repository ${printable(workTree)}`;
    let answer = (['write', 'read', 'none'] as const).find((it) => isApproved(home, approvalOf(it)));
    if (!answer && approve && !preview) {
      const details = [`${what}. Git needs all of it: to read it for the history, and to change it for commits.`];
      answer = (await this.ask('repository', details, 'Let the agent read and change the whole repository?')) ?? 'none';
      saveApproval(home, approvalOf(answer));
    }
    if (answer === 'write' || answer === 'read') return answer;
    const flag = `--mount ${shellWord(printable(workTree))}`;
    // A task can only read a mount that holds its workspace.
    const toCommit = this.sandbox.task ? 'start the task at the top of the repository' : `${flag}:rw`;
    log.warn(`${what}, so git will not work inside. Add ${flag} for its history, or ${toCommit} to commit too.`);
    return undefined;
  }

  private async obtain(kind: Kind, approval: Approval, details: string[], question: string): Promise<boolean> {
    return isApproved(this.context.home, approval) || this.askFor(kind, [approval], details, question);
  }

  private async askFor(kind: Kind, approvals: Approval[], details: string[], question: string): Promise<boolean> {
    const agreed = (await this.ask(kind, details, question)) === 'write';
    if (agreed) for (const approval of approvals) saveApproval(this.context.home, approval);
    return agreed;
  }

  /** `undefined` is no. */
  private async ask(kind: Kind, details: string[], question: string): Promise<Access | undefined> {
    const allowsReadOnly = kind === 'symlinks' || kind === 'repository';
    const answer = await this.asking.approve?.({
      kind,
      workspace: this.sandbox.workspace,
      details,
      question,
      allowsReadOnly,
    });
    if (answer === 'read' && allowsReadOnly) return 'read';
    return answer === true ? 'write' : undefined;
  }

  private refuse(cause: string, fix: string): void {
    if (!this.asking.preview) throw new SandyError('approval_required', cause, fix);
    this.context.log.warn(`${cause}\n${fix}`);
  }
}

function shown({ name, text }: Setting): string {
  const isSecret = isKeyName(name) && KEYS[name].type.name === 'secret';
  return `${name}=${isSecret ? `******** (${text.length} characters)` : printable(withoutPasswords(text))}`;
}
