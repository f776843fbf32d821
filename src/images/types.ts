import type { AgentInstall } from '../agents/types.ts';

export interface ImagePlan {
  base: string;
  toolchains: string[];
  /** A `pinned` one is never updated. */
  agents: (AgentInstall & { name: string; version: string; pinned: boolean })[];
  skillPacks: { name: string; repo: string; version: string }[];
  /** The workspace's own Dockerfile, with the hash that the operator approved. */
  project?: { name: string; workspace: string; hash: string };
  /** These three say how to fetch, not what, so changing them rebuilds nothing. */
  caCerts?: string;
  network?: string;
  registry?: string;
  /** For a cluster: the repository to push to, and the image to run in place of one that is built. */
  repository?: string;
  prebuilt?: string;
}
