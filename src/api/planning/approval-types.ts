/** Something that would loosen the sandbox, and so needs the operator's word. A yes is stored, and not asked for again. */
export interface ApprovalRequest {
  /**
   * `settings`: those of the workspace's own config that loosen. `workspace`: one that holds the whole home directory.
   * `git-directory`: one outside the workspace. `dockerfile`: building `.sandy/Dockerfile`.
   * `symlinks`: links that lead out of the workspace. `repository`: the repository around a workspace in a subfolder.
   */
  kind: 'settings' | 'workspace' | 'git-directory' | 'dockerfile' | 'symlinks' | 'repository';
  workspace: string;
  /** Lines for the person who decides. They quote the repository, whose author may be hostile. */
  details: string[];
  question: string;
  /** The answer may be `'read'`. */
  allowsReadOnly: boolean;
}

/** Only `true` is a yes. `'read'` grants read-only access, and is a no where the request does not allow it. */
export type Approve = (request: ApprovalRequest) => boolean | 'read' | Promise<boolean | 'read'>;
