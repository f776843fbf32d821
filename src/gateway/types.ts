/** The gateway's share of the plan. Lists hold canonical entries, as `parseEntry` reads them. */
export interface NetworkPlan {
  /** `off` gives the sandbox a real network. What still comes over the link is judged as in `permissive`. */
  mode: 'permissive' | 'strict' | 'off';
  /** What strict mode allows unasked. These never reach a private address. */
  builtIn: string[];
  /** The entries of npm's registries, to which npm's own proxy setting applies. */
  registries?: string[];
  /** The operator's own entries. */
  allow: string[];
  /** Addresses, ranges and names that are open on every port. */
  lan: string[];
  /** Ports on which the sandbox's `localhost` leads to `host`. */
  hostPorts: { port: number; host: string }[];
  published: PublishedPort[];
  logAllowed: boolean;
  /** With a real network, the ranges that the firewall drops. */
  blocked?: string[];
  /** Launch with a real network even where the LAN cannot be blocked. */
  allowOpenLan: boolean;
  caFile?: string;
  sshAgent: boolean;
  /** Absent when the broker lends no GitHub token. */
  github?: GitHubPlan;
  /** Absent when the broker adds no npm token. */
  npm?: NpmPlan;
}

export interface NpmPlan {
  access: 'read' | 'publish';
  /** Each is for the URLs that start with `prefix`. `secret` is the token's name among the host's secrets. */
  logins: { prefix: string; scheme: 'Bearer' | 'Basic'; secret: string }[];
  /** The user's registries, each with a final slash. */
  registries: string[];
}

export interface PublishedPort {
  host: number;
  sandbox: number;
}

export interface GitHubPlan {
  scope: 'workspace' | 'all';
  /** The workspace's remotes at launch, as lower-case `owner/name`, with origin first. */
  remotes: string[];
}
