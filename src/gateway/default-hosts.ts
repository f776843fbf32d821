import { endpointOfUrl } from './endpoint.ts';
import { showEntry } from './entries.ts';

/** What strict mode allows for every agent. The npm and Debian hosts come from the user's and the image's settings. */
export const DEFAULT_HOSTS = [
  ...['*.anthropic.com', '*.openai.com', '*.googleapis.com', 'accounts.google.com'],
  ...['github.com', 'api.github.com', 'codeload.github.com', 'uploads.github.com', '*.githubusercontent.com'],
  ...['github.com:22', 'ssh.github.com:22', 'ssh.github.com:443'],
  // Git LFS: its API, and the bucket that holds its objects.
  ...['lfs.github.com', 'github-cloud.s3.amazonaws.com'],
  // Yarn's default registry and its own releases. node-gyp fetches Node's headers from the last.
  ...['registry.yarnpkg.com', 'repo.yarnpkg.com', 'nodejs.org'],
  // uv fetches Pythons from the last.
  ...['pypi.org', 'files.pythonhosted.org', 'releases.astral.sh'],
  ...['crates.io', 'static.crates.io', 'index.crates.io', 'static.rust-lang.org'],
  ...['repo.maven.apache.org', 'repo1.maven.org'],
  ...['services.gradle.org', 'plugins.gradle.org', 'plugins-artifacts.gradle.org'],
  '*.golang.org',
];

/** The entry that opens a URL's host. */
export function entriesForUrl(url: unknown): string[] {
  if (typeof url !== 'string' || !/^https?:\/\//.test(url) || !URL.canParse(url)) return [];
  const parsed = new URL(url);
  const target = endpointOfUrl(parsed);
  return target ? [showEntry({ host: target.host, wildcard: false, port: parsed.port ? target.port : undefined })] : [];
}
