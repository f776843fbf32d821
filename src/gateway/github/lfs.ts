import type { IncomingMessage } from 'node:http';
import { parseObject } from '../../shared/json.ts';
import { peek } from '../peek.ts';

/**
 * LFS asks for uploads and downloads at one address, and only the body says which. That is left for the forwarder.
 * A body that GitHub might read in another way than we do is not a download.
 */
export async function isLfsDownload(request: IncomingMessage): Promise<boolean> {
  const { 'content-length': length, 'content-type': type = '', 'content-encoding': encoding } = request.headers;
  if (!length || encoding || !/^application\/vnd\.git-lfs\+json(; *charset=utf-8)?$/i.test(type)) return false;
  const body = await peek(request, (bytes) => (bytes.length >= Number(length) ? String(bytes) : undefined));
  return body?.match(/"operation"|\\/gi)?.length === 1 && parseObject(body)?.operation === 'download';
}
