import type { GitSetting } from './config.ts';

const HARMLESS_KEYS = [
  /^core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)$/,
  /^core\.(autocrlf|eol|safecrlf|quotepath|abbrev|sparsecheckout|sparsecheckoutcone|untrackedcache)$/,
  /^extensions\.(objectformat|refstorage|worktreeconfig|relativeworktrees)$/,
  /^(user|author|committer)\.(name|email)$/,
  /^remote\..+\.(fetch|push|prune|mirror|tagopt|promisor|partialclonefilter|gh-resolved)$/,
  /^branch\..+\.(merge|rebase|description|vscode-merge-base|gh-merge-base)$/,
  /^submodule\.(.+\.)?(active|branch)$/,
  /^(pull\.(rebase|ff)|push\.(default|autosetupremote)|fetch\.prune|merge\.(ff|conflictstyle)|rebase\.auto\w+)$/,
  /^(init\.defaultbranch|index\.sparse|gc\.auto|maintenance\.auto|(commit|tag)\.gpgsign|rerere\.enabled)$/,
  /^(lfs\.repositoryformatversion|(color|advice)\..+)$/,
];
const ADDRESS_KEYS = /^(remote\..+\.(push)?url|submodule\..+\.url|branch\..+\.(push)?remote)$/;
/** The sections in which git itself has keys that run a program or read another file. */
const POTENT_SECTIONS =
  /^(core|alias|include|includeif|filter|diff|difftool|merge|mergetool|credential|gpg|hook|pager|sequence|interactive|remote|branch|url|protocol|http|submodule|uploadpack|receive|gc|lfs|trailer|sendemail|imap|tar|init|help|man|web|browser|instaweb|guitool|extensions)\./;

/** On the list of settings that run nothing. */
export function isHarmless([key, value]: GitSetting): boolean {
  // `helper::address` runs a program, and a leading dash is an option to one.
  if (ADDRESS_KEYS.test(key)) return !/^-|^[\w+.-]*::/.test(value);
  if (key.startsWith('alias.')) return /^[a-z][a-z-]*$/.test(value);
  return HARMLESS_KEYS.some((pattern) => pattern.test(key));
}

/** The milder test, for a file that the operator is editing too: keys that git has no use for pass. */
export function isPotent(setting: GitSetting): boolean {
  return POTENT_SECTIONS.test(setting[0]) && !isHarmless(setting);
}
